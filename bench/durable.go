package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/mirror"
)

const (
	ext4      = "ext4"
	syncCount = 2048 // eight checkpoints
	writers   = 16
)

// Made-up data is random where peers are timed on it, so that only real files gain from compression.
var (
	noise    = fstesting.Noise(0, content.BlockSize)
	document = noise[:4096]
)

const lineLen = 200

// logLine repeats only after more than a compressor looks back.
func logLine(i int) []byte { return noise[i%(len(noise)/lineLen)*lineLen:][:lineLen] }

// distinctBlocks yields so many bytes that neither compress nor repeat, in one buffer.
func distinctBlocks(size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		block := slices.Clone(noise)
		for i := range size / len(block) {
			binary.BigEndian.PutUint64(block, uint64(i))
			if !yield(block) {
				return
			}
		}
	}
}

func logLines(count int) (log []byte) {
	for i := range count {
		log = append(log, logLine(i)...)
	}
	return log
}

func init() {
	register(
		Row{Name: "sync/append 200 B, Sync", Ops: syncCount, Target: AtMost(1.15).Against("bare overwrite"), Sides: []Side{
			{Name: ours, Run: func(r *Round) { appendAndSync(r, newSession(r).disk(), 1) }},
			{Name: ext4, Run: func(r *Round) { appendAndSync(r, hostDisk(r), 1) }},
			{Name: "SQLite", Run: func(r *Round) { appendAndSync(r, sqliteDisk(r), 1) }},
			{Name: "a bbolt commit", Run: boltCommitPerAppend},
			{Name: "bare overwrite", Aside: true, Run: bareOverwrite(syncCount, logLine(0))},
		}},
		Row{Name: "sync/append and Sync, 16 goroutines", Ops: syncCount, Target: Faster(2), Sides: []Side{
			{Name: ours, Run: func(r *Round) { appendAndSync(r, newSession(r).disk(), writers) }},
			{Name: ext4, Run: func(r *Round) { appendAndSync(r, hostDisk(r), writers) }},
		}},
		Row{Name: "sync/save 4 KiB atomically", Ops: syncCount / 2, Target: Faster(1.5), Sides: []Side{
			{Name: ours, Run: func(r *Round) { saveAtomically(r, newSession(r).disk()) }},
			{Name: ext4, Run: func(r *Round) { saveAtomically(r, hostDisk(r)) }},
			{Name: "two bare overwrites", Aside: true, Run: bareOverwrite(syncCount/2, document, logLine(0))},
		}},
		Row{Name: "sync/append to 1 GiB, Sync", Ops: syncCount, Target: AtMost(1.1), Sides: []Side{
			{Name: ours, Run: func(r *Round) { appendAndSync(r, sessionWithLog(r, 1<<30).disk(), 1) }},
			{Name: "an empty file", Run: func(r *Round) { appendAndSync(r, sessionWithLog(r, 0).disk(), 1) }},
		}},
	)
}

// A disk is what the durable workloads need of package os.
type disk struct {
	root      string
	open      func(name string, flag int) (syncer, error)
	mkdir     func(name string, perm fs.FileMode) error
	writeFile func(name string, data []byte, perm fs.FileMode) error
	readFile  func(name string) ([]byte, error)
	readDir   func(name string) ([]fs.DirEntry, error)
	rename    func(from, to string) error
	removeAll func(name string) error
	flush     func() error
	restart   func() disk
}

type syncer interface {
	io.WriteCloser
	Datasync() error
	Sync() error
}

type hostFile struct{ *os.File }

func (f hostFile) Datasync() error { return unix.Fdatasync(int(f.Fd())) }

func hostDisk(r *Round) disk {
	d := hostDiskAt(r.DiskDir())
	r.Check(d.flush()) // what earlier rounds left dirty is not this one's
	return d
}

func hostDiskAt(root string) disk {
	return disk{
		root: root, mkdir: os.Mkdir, writeFile: os.WriteFile, readFile: os.ReadFile, readDir: os.ReadDir,
		rename: os.Rename, removeAll: os.RemoveAll,
		open: func(name string, flag int) (syncer, error) {
			f, err := os.OpenFile(name, flag, 0o644)
			return hostFile{f}, err
		},
		flush: func() error {
			dir, err := os.Open(root)
			if err != nil {
				return err
			}
			defer dir.Close()
			return unix.Syncfs(int(dir.Fd()))
		},
		restart: func() disk { return hostDiskAt(root) },
	}
}

// A session is a store that is closed when the round ends.
type session struct {
	*mirror.Mirror
	round *Round
}

func newSession(r *Round) session {
	return openSession(r, filepath.Join(hostDisk(r).root, "session.db"))
}

func openSession(r *Round, path string) session {
	m, err := mirror.Open(r.Context(), path, nil)
	r.Check(err)
	r.Cleanup(func() { r.Check(m.Close()) })
	return session{m, r}
}

func (s session) reopen() session {
	s.round.Check(s.Close())
	return openSession(s.round, s.Path())
}

func (s session) disk() disk {
	fsys := s.FS()
	return disk{
		mkdir: fsys.Mkdir, writeFile: fsys.WriteFile, readFile: fsys.ReadFile, readDir: fsys.ReadDir,
		rename: fsys.Rename, removeAll: fsys.RemoveAll,
		open:    func(name string, flag int) (syncer, error) { return fsys.OpenFile(name, flag, 0o644) },
		flush:   func() error { return fsys.Flush(s.round.Context()) },
		restart: func() disk { return s.reopen().disk() },
	}
}

func sessionWithLog(r *Round, size int) session {
	s := newSession(r)
	s.fillLog(size)
	return s
}

func (s session) fillLog(size int) {
	for block := range distinctBlocks(size) {
		s.round.Check(s.FS().AppendFile("/log0", block, 0o644))
	}
	s.round.Check(s.disk().flush())
}

// timeEach times count calls on each of so many goroutines, and reports their 99th percentile.
func timeEach(r *Round, goroutines, count int, call func(goroutine, i int)) {
	samples := make([]time.Duration, goroutines*count)
	r.Time(func() {
		var all sync.WaitGroup
		for g := range goroutines {
			all.Go(func() {
				for i := range count {
					start := time.Now()
					call(g, i)
					samples[g*count+i] = time.Since(start)
				}
			})
		}
		all.Wait()
	})
	r.Report("p99", Percentile(samples, 99), "")
}

func appendAndSync(r *Round, d disk, goroutines int) {
	files := make([]syncer, goroutines)
	for g := range files {
		f, err := d.open(fmt.Sprint(d.root, "/log", g), os.O_CREATE|os.O_WRONLY|os.O_APPEND)
		r.Check(err)
		defer f.Close()
		files[g] = f
	}
	r.Check(d.flush())
	timeEach(r, goroutines, syncCount/goroutines, func(g, i int) {
		_, err := files[g].Write(logLine(i))
		r.Check(err)
		r.Check(files[g].Datasync())
	})
	d = d.restart()
	for g := range files {
		log, err := d.readFile(fmt.Sprint(d.root, "/log", g))
		r.Check(err)
		require.True(r, bytes.HasSuffix(log, logLines(syncCount/goroutines)))
	}
}

func (d disk) save(r *Round, dir syncer, name string, data []byte) {
	f, err := d.open(name+".tmp", os.O_CREATE|os.O_WRONLY|os.O_TRUNC)
	r.Check(err)
	_, err = f.Write(data)
	r.Check(err)
	r.Check(f.Sync())
	r.Check(f.Close())
	r.Check(d.rename(name+".tmp", name))
	r.Check(dir.Sync())
}

func saveAtomically(r *Round, d disk) {
	dir, err := d.open(d.root+"/", os.O_RDONLY)
	r.Check(err)
	defer dir.Close()
	timeEach(r, 1, syncCount/2, func(_, _ int) { d.save(r, dir, d.root+"/settings", document) })
	saved, err := d.restart().readFile(d.root + "/settings")
	r.Check(err)
	require.Equal(r, document, saved)
}
