package fusefs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A file is what the tree and the mount both give.
type file interface {
	io.Writer
	io.WriterAt
	Truncate(size int64) error
	Close() error
}

// A writer has one file open twice: to append, and for the rest.
type writer struct {
	*rand.Rand
	log, plain file
	appended   int
	cuts       []int64
}

// line has a newline at its end alone, and never a NUL.
func (w *writer) line() []byte {
	line := make([]byte, 1+w.IntN([]int{200, 200, 3000, 9000}[w.IntN(4)]))
	for i := range line {
		line[i] = byte(' ' + w.IntN(200))
	}
	line[len(line)-1] = '\n'
	return line
}

func (w *writer) append()    { w.appended += must(w.log.Write(w.line())) }
func (w *writer) overwrite() { must(w.plain.WriteAt(w.line(), w.Int64N(20_000))) }

func (w *writer) truncate() {
	size := w.Int64N(20_000)
	w.cuts = append(w.cuts, size)
	must(0, w.plain.Truncate(size))
}

// allocate is for programs alone.
func (w *writer) allocate() {
	must(0, unix.Fallocate(int(w.plain.(*os.File).Fd()), 0, 0, 1+w.Int64N(100_000)))
}

func (w *writer) rewrite() {
	must(0, w.plain.Truncate(0))
	must(w.plain.WriteAt(w.line(), 0))
}

type steps []func(*writer)

// A history has, for each offset of a file, every byte that a commit has left there.
type history struct {
	held [][256]bool
	size int
}

// cut allows what the kernel does on any file system when a program truncates a file: it zeroes
// the rest of the page, under a read that has already taken the old size.
func (h *history) cut(size int) {
	for off := size; off < len(h.held) && off%os.Getpagesize() != 0; off++ {
		h.held[off][0] = true
	}
}

//go:norace
func (h *history) add(r *memvfs.Record) {
	content := must(r.Content.Bytes())
	h.held = append(h.held, make([][256]bool, max(0, len(content)-len(h.held)))...)
	for off := min(h.size, int(r.Changed.Off)); off < len(content); off++ {
		h.held[off][content[off]] = true
	}
	h.size = len(content)
}

// A reading is what one read on the mount gave.
type reading struct {
	off  int64
	data []byte
}

// check would take most of the test's time under the race detector.
//
//go:norace
func (h *history) check(t *testing.T, r reading) {
	for i, b := range r.data {
		off := int(r.off) + i
		if off >= len(h.held) || !h.held[off][b] {
			t.Fatalf("a read of %d bytes at %d gave %#x at %d, which the file never had there", len(r.data), r.off, b, off)
		}
	}
}

func TestReadsGiveOnlyWhatTheFileHasHeld(t *testing.T) {
	appends := steps{(*writer).append}
	all := steps{(*writer).append, (*writer).overwrite, (*writer).truncate, (*writer).rewrite}
	for name, c := range map[string]struct{ session, programs steps }{
		"the session appends":                    {appends, nil},
		"the session rewrites":                   {steps{(*writer).rewrite}, nil},
		"the session does all":                   {all, nil},
		"both append":                            {appends, appends},
		"the session rewrites under a log":       {steps{(*writer).append, (*writer).append, (*writer).rewrite}, appends},
		"the session appends, programs all":      {appends, all},
		"the session appends, programs allocate": {appends, steps{(*writer).allocate, (*writer).overwrite}},
		"both do all":                            {all, all},
	} {
		t.Run(name, func(t *testing.T) {
			m := mount(t, memvfs.New(nil))
			for seed := range uint64(testenv.Size(4, 100)) {
				t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { raceOnOneFile(t, m, seed, c.session, c.programs) })
			}
		})
	}
}

func raceOnOneFile(t *testing.T, m mounted, seed uint64, session, programs steps) {
	name := fmt.Sprint("f", seed)
	commits := make(chan memvfs.Commit, 1<<16)
	subscription := must(m.tree.Subscribe(func(c memvfs.Commit) { commits <- c }, nil))
	defer subscription.Close()
	first := strings.Repeat("cached\n", int(seed%2)) // which the first change finds in the kernel
	m.changed(m.tree.WithOrigin(t).WriteFile(name, []byte(first), 0o644))
	require.Equal(t, first, m.read(name))

	var writers, readers sync.WaitGroup
	var stop atomic.Bool
	var byPrograms [2]*writer
	write := func(stream uint64, open func(flag int) file, steps steps) *writer {
		w := &writer{Rand: rand.New(rand.NewPCG(seed, stream)), log: open(os.O_WRONLY | os.O_APPEND), plain: open(os.O_WRONLY)}
		defer w.log.Close()
		defer w.plain.Close()
		for i := 0; i < 30 && len(steps) > 0; i++ {
			steps[w.IntN(len(steps))](w)
			time.Sleep(time.Duration(w.IntN(2)) * 100 * time.Microsecond)
		}
		return w
	}
	readings := make([][]reading, 3)
	for i := range readings {
		f := must(os.Open(m.path(name)))
		defer f.Close()
		readers.Go(func() { readings[i] = readUntil(t, &stop, f, rand.New(rand.NewPCG(seed, uint64(i))), i == 0) })
	}
	for stream := range uint64(2) {
		writers.Go(func() {
			write(10+stream, func(flag int) file { return must(m.tree.WithOrigin(t).OpenFile(name, flag, 0)) }, session)
		})
		writers.Go(func() {
			byPrograms[stream] = write(20+stream, func(flag int) file { return must(os.OpenFile(m.path(name), flag, 0)) }, programs)
		})
	}
	writers.Wait()
	m.changed()
	stop.Store(true)
	readers.Wait()
	require.True(t, string(must(m.tree.ReadFile(name))) == m.read(name), "the mount has not caught up")
	require.NoError(t, m.tree.Remove(name))

	var held history
	var appended []byte // by programs
	for c := <-commits; c.Records[0].Kind != memvfs.KindRemove; c = <-commits {
		r := &c.Records[0]
		held.add(r)
		switch {
		case len(programs) != 1: // they do more than append
		case c.Origin != t:
			appended = append(appended, must(r.Content.Bytes())[r.Changed.Off:]...)
		case len(appended) > 0:
			require.True(t, bytes.HasSuffix(appended, []byte("\n")), "commit %d of the session landed inside an append", c.Seq)
		}
	}
	if len(programs) == 1 {
		assert.Len(t, appended, byPrograms[0].appended+byPrograms[1].appended)
	}
	for _, size := range slices.Concat(byPrograms[0].cuts, byPrograms[1].cuts) {
		held.cut(int(size))
	}
	for _, ofOneReader := range readings {
		for _, r := range ofOneReader {
			held.check(t, r)
		}
	}
}

// readUntil reads anywhere, or follows the end as tail does.
func readUntil(t *testing.T, stop *atomic.Bool, f *os.File, random *rand.Rand, follow bool) (readings []reading) {
	var off int64
	buf := make([]byte, 8192)
	for total := 0; !stop.Load() && total < 8<<20; {
		size := must(f.Stat()).Size()
		if !follow || off > size {
			off = max(0, size-random.Int64N(10_000))
		}
		n, err := f.ReadAt(buf, off)
		if !errors.Is(err, io.EOF) {
			assert.NoError(t, err)
		}
		if n > 0 {
			readings = append(readings, reading{off, bytes.Clone(buf[:n])})
		}
		off += int64(n)
		total += n
	}
	return readings
}

func TestTailFollowsTheSession(t *testing.T) {
	testenv.NeedPrograms(t, "tail")
	m := mount(t, memvfs.New(nil))
	m.changed(m.tree.WriteFile("log", []byte("first\n"), 0o644))
	tail := exec.Command("tail", "-n", "+1", "-s", "0.001", "-f", m.path("log"))
	stdout := must(tail.StdoutPipe())
	require.NoError(t, tail.Start())
	defer func() {
		assert.NoError(t, tail.Process.Kill())
		_ = tail.Wait() // it was killed
	}()
	must(io.ReadFull(stdout, make([]byte, len("first\n"))))

	var want []byte
	for i := range testenv.Size(500, 1000) { // less than the pipe holds
		line := fmt.Appendf(nil, "%049d\n", i)
		want = append(want, line...)
		require.NoError(t, m.tree.AppendFile("log", line, 0))
		time.Sleep(100 * time.Microsecond)
	}
	got := make([]byte, len(want))
	must(io.ReadFull(stdout, got))
	assert.True(t, bytes.Equal(want, got), "tail printed %d NULs", bytes.Count(got, []byte{0}))
}

func TestAppendsThatCrossAPageLandWhole(t *testing.T) {
	m := mount(t, memvfs.New(nil))
	log := must(os.OpenFile(m.path("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644))
	defer log.Close()
	ours, theirs := strings.Repeat("m", 2999)+"\n", "session\n"
	var session sync.WaitGroup
	var stop atomic.Bool
	session.Go(func() {
		for !stop.Load() {
			must(0, m.tree.AppendFile("log", []byte(theirs), 0))
			runtime.Gosched()
		}
	})
	lines := testenv.Size(200, 5000)
	for range lines {
		must(log.WriteString(ours))
	}
	stop.Store(true)
	session.Wait()
	assert.Equal(t, lines, strings.Count(string(must(m.tree.ReadFile("log"))), ours))
}
