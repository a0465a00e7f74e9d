//go:build !js

package boltstore

import "context"

// Device stands around each call that changes the disk.
type Device = device

// Hooked returns options with a device, which may be nil, and a journal of so many blocks.
func Hooked(device Device, journalBlocks int) *Options {
	return &Options{LockWait: -1, device: device, journalBlocks: journalBlocks}
}

// Create is [Create] on the options' device.
func (o *Options) Create(ctx context.Context, path string, fill func(*Store) error) error {
	return create(ctx, path, o.device, fill)
}

// CacheJournal sends the journal's writes through the page cache.
func (o *Options) CacheJournal(cached bool) *Options {
	o.cachedJournal = cached
	return o
}
