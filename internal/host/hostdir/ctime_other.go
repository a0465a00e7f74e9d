//go:build !windows && (!(linux || darwin) || portable)

package hostdir

// changeTime is 0, for unknown.
func changeTime(string) int64 { return 0 }
