package main

import (
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const largeMiB = 4096

func init() {
	tenfold := func(run func(r *Round, mib int)) []Side {
		return []Side{
			{Name: ours, Run: func(r *Round) { run(r, largeMiB) }},
			{Name: "a tenth the size", Run: func(r *Round) { run(r, largeMiB/10) }},
		}
	}
	register(
		Row{Name: "scale/one file of 4 GiB, stored, per MiB", Target: AtMost(3), Sides: tenfold(writeAndReadLarge)},
		Row{Name: "scale/open it from a cold cache, append, Sync", Sides: tenfold(resumeCold)},
	)
}

func writeAndReadLarge(r *Round, mib int) {
	var (
		want, got = crc32.NewIEEE(), crc32.NewIEEE()
		s         = newSession(r)
	)
	r.Time(func() {
		s.fillLog(mib << 20)
		f, err := s.reopen().FS().Open("/log0")
		r.Check(err)
		_, err = io.Copy(got, f)
		r.Check(errors.Join(err, f.Close()))
	})
	for block := range distinctBlocks(mib << 20) {
		want.Write(block)
	}
	require.Equal(r, want.Sum32(), got.Sum32())
	r.value /= float64(mib)
}

// resumeCold is the start of a session after the machine's own.
func resumeCold(r *Round, mib int) {
	s := sessionWithLog(r, mib<<20)
	r.Check(s.Close())
	store, err := os.Open(s.Path())
	r.Check(err)
	r.Check(errors.Join(unix.Fadvise(int(store.Fd()), 0, 0, unix.FADV_DONTNEED), store.Close()))
	r.Time(func() {
		s = openSession(r, s.Path())
		r.Check(s.FS().AppendFile("/log0", logLine(0), 0))
		r.Check(s.FS().Flush(r.Context()))
	})
	require.EqualValues(r, mib<<20+lineLen, s.reopen().FS().Usage().Bytes)
}
