//go:build unix

package boltstore_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
	"github.com/vfsmirror/vfsmirror/internal/testing/crashsim"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

const (
	storeName   = "store"
	journalName = "store-wal"
	pageSize    = 4096
	metaBytes   = 2 * pageSize
)

// host is a crashsim.Host. bbolt needs real files, so the store runs in a directory, and what each
// call did to the machine's disk is read off the files before and after it.
type host struct {
	dir, path string
	opts      *boltstore.Options
	machine   *crashsim.Machine
	files     []*tracked
	names     []string
}

// tracked ties a real file, which it keeps open so that its identity lasts, to a simulated one.
type tracked struct {
	real *os.File
	info os.FileInfo
	*crashsim.File
}

func boot(m *crashsim.Machine, variant uint64) (crashsim.Host, error) {
	memory := "/dev/shm" // where a sync costs nothing
	if _, err := os.Stat(memory); err != nil {
		memory = ""
	}
	dir, err := os.MkdirTemp(memory, "boltstore")
	if err != nil {
		return nil, err
	}
	h := &host{dir: dir, path: filepath.Join(dir, storeName), machine: m}
	var device boltstore.Device
	if m.Watched() {
		device = h.call
	}
	h.opts = boltstore.Hooked(device, []int{4, 8, 16, 32}[variant%4])
	h.opts.Connect = connect
	for name, data := range m.Visible() {
		err = cmp.Or(err, writeSparse(filepath.Join(dir, name), data))
		if err == nil && m.Watched() {
			h.names = append(h.names, name)
			_, err = h.track(name, m.File(name))
		}
	}
	return h, err
}

// writeSparse spares the zeros at the end, which are half of a small store.
func writeSparse(path string, data []byte) error {
	end := len(data)
	for zeros := make([]byte, pageSize); bytes.HasSuffix(data[:end], zeros); {
		end -= pageSize
	}
	return cmp.Or(os.WriteFile(path, data[:end], 0o600), os.Truncate(path, int64(len(data))))
}

// track returns the simulated file behind a name, which is fresh if the real one is new.
func (h *host) track(name string, fresh *crashsim.File) (*tracked, error) {
	path := filepath.Join(h.dir, name)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(h.files, func(f *tracked) bool { return os.SameFile(f.info, info) }); i >= 0 {
		return h.files[i], nil
	}
	real, err := os.Open(path)
	h.files = append(h.files, &tracked{real, info, fresh})
	return h.files[len(h.files)-1], err
}

func (h *host) call(call, path string, do func() error) error {
	if err := h.observe(nil); err != nil { // what happened outside any call is not synced
		return err
	}
	return h.machine.Call(call+" "+filepath.Base(path), func() error {
		if err := do(); err != nil {
			return err
		}
		file := h.machine.File(filepath.Base(path))
		switch call {
		case "commit":
			// bbolt writes its data pages, syncs, writes a meta page, and syncs again.
			err := h.observe(file)
			h.machine.Step()
			file.Sync()
			err = cmp.Or(err, h.observe(nil))
			h.machine.Step()
			h.machine.Sync(file)
			return err
		case "sync":
			if filepath.Base(path) != journalName { // it writes the meta pages again, which leaves no trace in the file
				file.Write(file.Bytes()[:metaBytes], 0)
			}
			h.machine.Sync(file)
		case "syncdir":
			h.machine.Sync(nil)
		case "write":
			return h.observeWrite(file)
		}
		return h.observe(nil)
	})
}

// observeWrite takes a write that changed nothing for one that wrote all the file again.
func (h *host) observeWrite(file *crashsim.File) error {
	before := bytes.Clone(file.Bytes())
	err := h.observe(nil)
	if bytes.Equal(before, file.Bytes()) {
		file.Write(before, 0)
	}
	return err
}

// observe copies the directory's changes to the machine, but for the meta pages of committing.
func (h *host) observe(committing *crashsim.File) error {
	image, err := h.Image()
	if err != nil {
		return err
	}
	for _, name := range image.Names() {
		f, err := h.track(name, new(crashsim.File))
		if err != nil {
			return err
		}
		if h.machine.File(name) != f.File {
			h.machine.SetName(name, f.File)
		}
		data, off := image[name], 0
		if len(data) != len(f.Bytes()) {
			f.Resize(len(data))
		}
		if f.File == committing {
			off = metaBytes
		}
		for ; off < len(data); off += pageSize {
			if end := min(off+pageSize, len(data)); !bytes.Equal(data[off:end], f.Bytes()[off:end]) {
				f.Write(data[off:end], off)
			}
		}
	}
	for _, name := range h.names {
		if _, present := image[name]; !present {
			h.machine.SetName(name, nil)
		}
	}
	h.names = image.Names()
	return nil
}

func (h *host) Image() (crashsim.Image, error) {
	entries, err := os.ReadDir(h.dir)
	image := make(crashsim.Image)
	for _, e := range entries {
		if err == nil {
			image[e.Name()], err = os.ReadFile(filepath.Join(h.dir, e.Name()))
		}
	}
	return image, err
}

func (h *host) Open(setup crashsim.Setup) (crashsim.Session, error) {
	opts := *h.opts
	opts.ReadOnly = setup.ReadOnly
	store, err := boltstore.Open(context.Background(), h.path, &opts)
	if err != nil {
		return nil, err
	}
	m, err := mirror.OpenStore(context.Background(), store, &mirror.Options{
		ReadOnly: setup.ReadOnly, Roots: setup.Roots, Cache: setup.Cache, Logger: quiet, After: func(time.Duration, func()) {},
	})
	return session{m}, err
}

type session struct{ *mirror.Mirror }

func (s session) RestoreAll(ctx context.Context, name string) (backup string, err error) {
	restored, err := s.Restore(ctx, name, nil)
	if err != nil {
		return "", err
	}
	return restored.Backup, nil
}

func (h *host) damaged() (*boltstore.Store, error) {
	return boltstore.OpenDamaged(context.Background(), h.path, &boltstore.Options{Connect: connect})
}

func (h *host) Verify() ([]mirror.Damage, error) {
	store, err := h.damaged()
	if err != nil {
		return nil, err
	}
	defer store.Close()
	report, err := storecopy.Verify(context.Background(), store)
	if report == nil || errors.Is(err, mirror.ErrDamaged) != (len(report.Damage) > 0) {
		return nil, cmp.Or(err, errors.New("a report of damage came with no error"))
	}
	return report.Damage, nil
}

func (h *host) Salvage() (crashsim.Host, []mirror.Damage, error) {
	fresh, err := boot(crashsim.NewMachine(crashsim.NewDisk(nil), nil), 0)
	if err != nil {
		return nil, nil, err
	}
	store, err := h.damaged()
	if err != nil {
		return nil, nil, errors.Join(err, fresh.Close())
	}
	defer store.Close()
	var report *mirror.Report
	err = boltstore.Create(context.Background(), fresh.(*host).path, func(to *boltstore.Store) (err error) {
		report, err = storecopy.Salvage(context.Background(), store, to)
		return err
	})
	if err != nil {
		return nil, nil, errors.Join(err, fresh.Close())
	}
	return fresh, report.Damage, nil
}

func (h *host) Fork(entries []memvfs.Entry, roots []string) error {
	ctx := context.Background()
	return h.opts.Create(ctx, h.path, func(fresh *boltstore.Store) error { return storecopy.Fork(ctx, fresh, entries, roots, nil) })
}

func (h *host) Compact() error {
	_, _, err := boltstore.Compact(context.Background(), h.path, h.opts)
	return err
}

func (h *host) Close() (err error) {
	for _, f := range h.files {
		err = errors.Join(err, f.real.Close())
	}
	return errors.Join(err, os.RemoveAll(h.dir))
}
