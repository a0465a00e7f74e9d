package main

import (
	"context"
	"log/slog"
	"strings"
)

// logLines shows a session's log as mirrorctl's own lines. Warnings, which tell of recovery, always
// pass. That the store fails or heals passes only with all: a short command ends with that error.
type logLines struct {
	app *app
	all bool
}

func (l logLines) Enabled(_ context.Context, level slog.Level) bool {
	return level == slog.LevelWarn || l.all && level >= slog.LevelInfo
}

func (l logLines) Handle(_ context.Context, r slog.Record) error {
	text := strings.TrimPrefix(r.Message, "vfsmirror: ")
	r.Attrs(func(attr slog.Attr) bool {
		text += ": " + attr.Value.String()
		return true
	})
	l.app.warnf("%s", text)
	return nil
}

// WithAttrs drops the store's path, which the user has just typed.
func (l logLines) WithAttrs([]slog.Attr) slog.Handler { return l }
func (l logLines) WithGroup(string) slog.Handler      { return l }
