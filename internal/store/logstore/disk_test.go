package logstore

import (
	"bytes"
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
)

// disk is two files in memory under one quota.
type disk struct {
	files     [2]memFile
	quota     int
	keepsPeak bool // as in Chromium, a file that is cut gives no room back
	bytesRead int
	failsRead func() bool // if not nil, is asked before each read
}

type memFile struct {
	disk *disk
	data []byte
	peak int
}

func newDisk(first, second []byte) *disk {
	d := &disk{quota: 1 << 30}
	d.files = [2]memFile{{d, bytes.Clone(first), len(first)}, {d, bytes.Clone(second), len(second)}}
	return d
}

func (d *disk) used() int     { return len(d.files[0].data) + len(d.files[1].data) }
func (d *disk) killed() *disk { return newDisk(d.files[0].data, d.files[1].data) }

func (f *memFile) Size() (int64, error) { return int64(len(f.data)), nil }
func (f *memFile) Sync() error          { return nil }
func (f *memFile) Close() error         { return nil }

func (f *memFile) ReadAt(buf []byte, at int64) (int, error) {
	if f.disk.failsRead != nil && f.disk.failsRead() {
		return len(buf) / 2, syscall.EIO // with bytes that were never read
	}
	n, err := bytes.NewReader(f.data).ReadAt(buf, at)
	f.disk.bytesRead += n
	return n, err
}

// WriteAt writes as much as fits.
func (f *memFile) WriteAt(data []byte, at int64) (n int, err error) {
	growth := max(0, int(at)+len(data)-len(f.data))
	if room := f.disk.quota - f.disk.files[0].peak - f.disk.files[1].peak + f.peak - len(f.data); growth > room {
		growth, err = room, syscall.ENOSPC
	}
	f.data = append(f.data, make([]byte, growth)...)
	f.peak = max(f.peak, len(f.data))
	return copy(f.data[min(int(at), len(f.data)):], data), err
}

func (f *memFile) Truncate(size int64) error {
	f.data = f.data[:size]
	if !f.disk.keepsPeak {
		f.peak = len(f.data)
	}
	return nil
}

var noise = fstesting.Noise[uint64]

// open starts a session that writes only when it is flushed, caches nothing and compacts often.
func (d *disk) open() (*session, error) {
	store, err := Open(&d.files[0], &d.files[1], &Options{minWaste: 16 * blockSize})
	if err != nil {
		return nil, err
	}
	return startSession(store)
}

func (d *disk) mustOpen(t *testing.T) *session {
	t.Helper()
	m, err := d.open()
	require.NoError(t, err)
	return m
}

func (d *disk) openDamaged(t *testing.T) *Store {
	t.Helper()
	store, err := OpenDamaged(&d.files[0], &d.files[1])
	require.NoError(t, err)
	return store
}

func dump(t *testing.T, m *session) fstesting.Tree {
	t.Helper()
	tree, err := fstesting.Dump(m.FS())
	require.NoError(t, err)
	return tree
}

func flush(m *session) error { return m.FS().Flush(context.Background()) }

func save(m *session, name string, data []byte) error {
	if err := m.FS().WriteFile(name, data, 0o644); err != nil {
		return err
	}
	return flush(m)
}
