//go:build !js

package memvfs

const (
	defaultMaxBytes = 16 << 30
	clockStep       = 1
)
