//go:build !noslog

// Package logs is how the packages of the browser's engine log. Any call of a slog.Logger links
// slog's default handler and package json, a tenth of that download, so the engine is built with
// the tag noslog.
package logs

import (
	"cmp"
	"context"
	"log/slog"
)

// Log is [slog.Logger.Log]. A nil logger is the default one.
func Log(logger *slog.Logger, level slog.Level, message string, args ...any) {
	cmp.Or(logger, slog.Default()).Log(context.Background(), level, message, args...)
}

// With is [slog.Logger.With]. A nil logger is the default one.
func With(logger *slog.Logger, args ...any) *slog.Logger {
	return cmp.Or(logger, slog.Default()).With(args...)
}
