//go:build noslog

package logs

import (
	"fmt"
	"log/slog"
)

// Log prints errors only: in a browser, recovering a session that was not closed is the rule.
func Log(_ *slog.Logger, level slog.Level, message string, args ...any) {
	if level < slog.LevelError {
		return
	}
	for i := 1; i < len(args); i += 2 {
		message += fmt.Sprint(": ", args[i])
	}
	println(message) // os.Stderr would wait, which an export must not
}

// With adds nothing.
func With(logger *slog.Logger, _ ...any) *slog.Logger { return logger }
