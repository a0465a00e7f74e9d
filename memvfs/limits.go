package memvfs

// Fixed limits.
const (
	MaxNameLen      = 255     // bytes in one name; ENAMETOOLONG
	MaxPathLen      = 4095    // bytes in a path as given, and in any entry's absolute path; ENAMETOOLONG
	MaxSymlinkHops  = 40      // ELOOP
	MaxLinks        = 65000   // names of one file, as on ext4; EMLINK
	MaxFileSize     = 1 << 40 // EFBIG
	MaxReadFileSize = 1 << 31 // EFBIG from ReadFile; a handle reads any size
)

const defaultMaxEntries = 5_000_000
