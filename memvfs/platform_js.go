package memvfs

import "fmt"

const (
	defaultMaxBytes = 1 << 30
	clockStep       = 1000 // JavaScript's mtimeMs is a float, which cannot show a nanosecond
)

// logError prints to the console. Package slog would add a tenth to a browser's download.
func logError(parts ...any) { print(fmt.Sprintln(parts...)) }
