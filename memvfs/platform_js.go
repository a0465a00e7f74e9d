package memvfs

const (
	defaultMaxBytes = 1 << 30
	clockStep       = 1000 // JavaScript's mtimeMs is a float, which cannot show a nanosecond
)
