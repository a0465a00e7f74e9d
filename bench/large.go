package main

import (
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const largeMiB = 2048

func init() {
	side := func(mib int) func(string) func(*Round) {
		return shared(func(r *Round) { resumeCold(r, writeAndReadLarge(r, mib), mib) })
	}
	whole, tenth := side(largeMiB), side(largeMiB/10)
	sides := func(lap string) []Side { return []Side{{Name: ours, Run: whole(lap)}, {Name: aTenth, Run: tenth(lap)}} }
	register(
		Row{Name: "scale/one file of 2 GiB, each MiB", Target: AtMost(3), Sides: sides("warm")},
		Row{Name: "scale/open it from a cold cache, append, Sync", Target: AtMost(10), Sides: sides("cold")},
	)
}

func writeAndReadLarge(r *Round, mib int) session {
	var (
		want, got = crc32.NewIEEE(), crc32.NewIEEE()
		s         = newSession(r)
	)
	r.Time(func() {
		s.fillLog(mib << 20)
		s = s.reopen()
		f, err := s.FS().Open("/log0")
		r.Check(err)
		_, err = io.Copy(got, f)
		r.Check(errors.Join(err, f.Close()))
	})
	for block := range distinctBlocks(mib << 20) {
		want.Write(block)
	}
	require.Equal(r, want.Sum32(), got.Sum32())
	r.value /= float64(mib)
	r.Lap("warm")
	return s
}

// resumeCold is the start of a session after the machine's own.
func resumeCold(r *Round, s session, mib int) {
	r.Check(s.Close())
	store, err := os.Open(s.Path())
	r.Check(err)
	r.Check(errors.Join(unix.Fadvise(int(store.Fd()), 0, 0, unix.FADV_DONTNEED), store.Close()))
	r.Time(func() {
		s = openSession(r, s.Path())
		r.Check(s.FS().AppendFile("/log0", logLine(0), 0))
		r.Check(s.FS().Flush(r.Context()))
	})
	r.Lap("cold")
	require.EqualValues(r, mib<<20+lineLen, s.reopen().FS().Usage().Bytes)
}
