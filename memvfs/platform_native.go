//go:build !js

package memvfs

import "log/slog"

const (
	defaultMaxBytes = 16 << 30
	clockStep       = 1
)

var logError = slog.Error
