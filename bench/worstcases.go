package main

import (
	"archive/tar"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	bulkBytes      = 1 << 30
	syncInterval   = 2 * time.Millisecond
	scatteredBytes = 64 << 20
	largeRenames   = 1000
)

func init() {
	beside := func(newDisk func(*Round) disk) func(string) func(*Round) {
		return shared(func(r *Round) {
			d := newDisk(r)
			syncBeside(r, d, func() { writeBulk(r, d) })
		})
	}
	writing, onHost := beside(func(r *Round) disk { return newSession(r).disk() }), beside(hostDisk)
	importing := shared(func(r *Round) {
		s := newSession(r)
		syncBeside(r, s.disk(), func() { importBulk(s) })
	})
	scatteredAndWhole := func(measure func(r *Round, store string)) []Side {
		return []Side{
			{Name: ours, Run: func(r *Round) { measure(r, overwrittenStore(r, 1_000_000)) }},
			{Name: "written whole", Run: func(r *Round) { measure(r, overwrittenStore(r, 0)) }},
		}
	}
	for _, goal := range []struct {
		lap   string
		limit float64
	}{{"median", 5e6}, {"p99", 25e6}} {
		register(
			Row{Name: "worst/a log's Sync beside a 1 GiB write, " + goal.lap, Target: AtMost(1).Against("budget"), Sides: []Side{
				{Name: ours, Run: writing(goal.lap)}, {Name: ext4, Run: onHost(goal.lap)}, budget(goal.limit),
			}},
			Row{Name: "worst/a log's Sync beside a 1 GiB import, " + goal.lap, Target: AtMost(1), Sides: []Side{
				{Name: ours, Run: importing(goal.lap)}, budget(goal.limit),
			}},
		)
	}
	register(
		Row{Name: "worst/the 1 GiB write, beside the log", Target: Faster(0.7), Sides: []Side{
			{Name: ours, Run: writing("bulk")},
			{Name: "alone", Run: func(r *Round) {
				d := newSession(r).disk()
				r.Time(func() { writeBulk(r, d) })
			}},
			{Name: "ext4 beside its log", Aside: true, Run: onHost("bulk")},
		}},
		Row{Name: "worst/mirrorctl ls after a million 64 B overwrites", Target: AtMost(2), Sides: scatteredAndWhole(timeListing)},
		Row{Name: "worst/the RSS of that ls", Unit: "B", Target: AtMost(2), Sides: scatteredAndWhole(measureListingRSS)},
		Row{Name: "worst/that store's size", Unit: "B", Target: AtMost(2), Once: true, Sides: scatteredAndWhole(measureSize)},
		Row{Name: "worst/rename a directory of 500,000 entries, stat in it", Ops: largeRenames, Target: AtMost(1.2), Sides: []Side{
			{Name: ours, Run: func(r *Round) { renameLarge(r, 500_000) }},
			{Name: "one of 5,000", Run: func(r *Round) { renameLarge(r, 5000) }},
		}},
	)
}

func copyBulk(r *Round, w io.Writer) {
	for block := range distinctBlocks(bulkBytes) {
		_, err := w.Write(block)
		r.Check(err)
	}
}

func writeBulk(r *Round, d disk) {
	f, err := d.open(d.root+"/bulk", os.O_CREATE|os.O_WRONLY)
	r.Check(err)
	copyBulk(r, f)
	r.Check(errors.Join(f.Sync(), f.Close()))
}

func importBulk(s session) {
	from, to := io.Pipe()
	defer from.Close()
	go func() {
		defer to.Close()
		archive := tar.NewWriter(to)
		s.round.Check(archive.WriteHeader(&tar.Header{Name: "bulk", Mode: 0o644, Size: bulkBytes}))
		copyBulk(s.round, archive)
		_ = archive.Close() // the import may not wait for the padding
	}()
	s.round.Check(s.ImportTar(s.round.Context(), from, "/imported", nil))
}

// samplesBeside appends to a log and syncs it every 2 ms, from just before work until it ends.
func samplesBeside(r *Round, d disk, work func()) (samples []time.Duration) {
	log, err := d.open(d.root+"/session.log", os.O_CREATE|os.O_WRONLY|os.O_APPEND)
	r.Check(err)
	defer log.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		time.Sleep(5 * syncInterval)
		work()
	}()
	for {
		start := time.Now()
		_, err := log.Write(logLine(len(samples)))
		r.Check(err)
		r.Check(log.Datasync())
		samples = append(samples, time.Since(start))
		select {
		case <-done:
			return samples
		case <-time.After(syncInterval):
		}
	}
}

func syncBeside(r *Round, d disk, work func()) {
	runtime.GC() // as Time does, which would do it beside the log
	samples := samplesBeside(r, d, func() {
		start := time.Now()
		work()
		r.Measure(float64(time.Since(start)))
	})
	r.Lap("bulk")
	r.Measure(Percentile(samples, 50))
	r.Lap("median")
	r.Measure(Percentile(samples, 99))
	r.Lap("p99")
}

// overwrittenStore returns the path of a closed store, which is made once.
func overwrittenStore(r *Round, overwrites int) string {
	store := filepath.Join(scratch, fmt.Sprint("overwritten-", overwrites, ".db"))
	if _, err := os.Stat(store); err == nil {
		return store
	}
	s := openSession(r, store)
	f, err := s.FS().Create("/f")
	r.Check(err)
	_, err = io.CopyN(f, rand.NewChaCha8([32]byte{}), scatteredBytes)
	r.Check(err)
	for i := range overwrites {
		_, err := f.WriteAt(binary.BigEndian.AppendUint64(logLine(i)[:56:56], uint64(i)), rand.Int64N(scatteredBytes-64))
		r.Check(err)
	}
	r.Check(errors.Join(f.Close(), s.Close()))
	return store
}

func timeListing(r *Round, store string) {
	program := r.Mirrorctl()
	r.Time(func() { require.Equal(r, "f\n", r.Command("", program, "ls", store)) })
}

func measureSize(r *Round, store string) {
	info, err := os.Stat(store)
	r.Check(err)
	r.Measure(float64(info.Size()))
}

// measureListingRSS asks GNU time, because a child of this process starts out with this process's peak.
func measureListingRSS(r *Round, store string) {
	report := filepath.Join(r.DiskDir(), "rss")
	r.Command("", "time", "--format=%M", "--output="+report, r.Mirrorctl(), "ls", store)
	text, err := os.ReadFile(report)
	r.Check(err)
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	r.Check(err)
	r.Measure(kib * 1024)
}

func renameLarge(r *Round, entries int) {
	s := newSession(r)
	for i := range entries {
		if i%10 == 0 {
			r.Check(s.FS().MkdirAll(fmt.Sprintf("/top/%d/%d", i/1000, i/10), 0o755))
			continue
		}
		r.Check(s.FS().WriteFile(fmt.Sprintf("/top/%d/%d/%d", i/1000, i/10, i), nil, 0o644))
	}
	r.Check(s.FS().Flush(r.Context()))
	names := [2]string{"/top", "/moved"}
	r.Time(func() {
		for i := range largeRenames {
			from, to := names[i%2], names[1-i%2]
			r.Check(s.FS().Rename(from, to))
			_, err := s.FS().Stat(to + "/0/0/1") // so that work that a rename puts off counts too
			r.Check(err)
		}
	})
}
