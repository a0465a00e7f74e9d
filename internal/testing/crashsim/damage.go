package crashsim

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// heapPerWorker is twice what a specimen with its past, and the garbage of checking it, take.
const heapPerWorker = 300 << 20

// Damages harms at least so many stores, of which half were closed and half were killed, and holds
// opening, reading, writing, verifying, salvaging and compacting them to their promises. It watches
// the heap, so no other test may run beside it.
func Damages(t *testing.T, boot Boot, start Image, stores int, harms []Harm) {
	perSeed := min(100, (stores+1)/2)
	var mu sync.Mutex
	outcomes := make(map[string]int)
	runtime.GC() // what earlier tests left does not count
	checked, peak := 0, watchHeap()
	seeds := (stores + perSeed - 1) / perSeed
	took := eachSeed(t, upTo(seeds), func(t *testing.T, seed uint64) {
		sp := newWorld(t, boot, start, seed, new(counts)).newSpecimen(seed, seed%2 == 1)
		for i := range uint64(perSeed) {
			outcome := sp.harm(rand.New(rand.NewPCG(seed, i)), harms).check()
			mu.Lock()
			outcomes[outcome]++
			checked++
			mu.Unlock()
		}
	})
	heap := peak()
	require.Less(t, heap, uint64(workers)*heapPerWorker, "bytes of heap")
	t.Logf("%d damaged stores in %v, with at most %d MiB of heap: %v", checked, took, heap>>20, outcomes)
}

func watchHeap() (peak func() uint64) {
	result := make(chan uint64)
	go func() {
		var most uint64
		for sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}; ; {
			metrics.Read(sample)
			most = max(most, sample[0].Value.Uint64())
			select {
			case result <- most:
				return
			case <-time.After(2 * time.Millisecond):
			}
		}
	}()
	return func() uint64 { return <-result }
}

// A patient is a specimen with damage.
type patient struct {
	*specimen
	image               Image
	story               string
	random              *rand.Rand
	wide, stale, misled bool
}

func (p *patient) String() string { return p.story }

// harm does one harm, or now and then several. Stale blocks come alone: enough of them make up an
// earlier store that is sound.
func (sp *specimen) harm(random *rand.Rand, harms []Harm) *patient {
	p := &patient{specimen: sp, image: sp.image.Clone(), random: random, story: fmt.Sprintf("killed: %t", sp.killed)}
	count := pick(random, 1, 1, 1, 1, 2, 4)
	victim, before := Victim{random, p.image, sp.image, sp.past}, sp.image
	for left := count; left > 0 && len(victim.anyBlock()) > 0; {
		harm := pick(random, harms...)
		if harm.Stale && (left > 1 || p.wide) {
			continue
		}
		harm.Apply(victim)
		if !before.equal(p.image) {
			left--
			p.story += "; " + harm.Name + " " + describeChange(before, p.image)
			p.wide, p.stale = p.wide || harm.Wide || left > 0, harm.Stale
			p.misled = p.misled || harm.Misleads && count > 1
			if left > 0 {
				before = p.image.Clone()
			}
		}
	}
	return p
}

func describeChange(before, after Image) string {
	for _, name := range before.Names() {
		for p := (Place{Name: name}); p.Bytes(before) != nil; p.Block++ {
			if !bytes.Equal(p.Bytes(before), p.Bytes(after)) {
				return fmt.Sprintf("(%s, block %d)", name, p.Block)
			}
		}
	}
	return ""
}

// refused reports whether err is set, which must then be for damage.
func (p *patient) refused(what string, err error) bool {
	p.t.Helper()
	if err != nil && !errors.Is(err, sink.ErrNotStore) {
		require.ErrorIs(p.t, err, sink.ErrDamaged, "%v: %s", p, what)
		require.NotContains(p.t, err.Error(), "runtime error", "%v: %s recovered from a panic", p, what)
		require.NotContains(p.t, err.Error(), "cannot read part", "%v: %s read outside the file", p, what)
	}
	return err != nil
}

func (p *patient) check() (outcome string) {
	var found *view
	p.on(p.image, func(h Host) {
		damage, err := h.Verify()
		hopeless := p.refused("verify", err)
		found = p.look(h)
		if found != nil {
			p.requireAllowed(found)
		}
		if !hopeless {
			require.True(p.t, len(damage) > 0 || found != nil && len(found.unreadable) == 0, "%v: Verify finds nothing", p)
			p.salvage(h, found, damage)
		}
		after, err := h.Image()
		require.NoError(p.t, err)
		require.True(p.t, p.image.equal(after), "%v: reading changed the files", p)

		switch {
		case found == nil:
			outcome = "refused"
		case len(found.unreadable) > 0:
			outcome = "parts unreadable"
		case !maps.Equal(found.tree, p.latest().tree):
			outcome = "last writes dropped"
		default:
			outcome = "exact"
		}
		p.write(h, found)
	})
	p.on(p.image, func(h Host) {
		if !p.refused("compact", h.Compact()) {
			require.NotNil(p.t, found, "%v: compacting accepts what Open refuses", p)
		}
		p.requireNoWorse("compacting", found, p.look(h))
	})
	return outcome
}

// requireAllowed checks that what was read is the store's last state, or after a kill the one
// before with a report that says so.
func (p *patient) requireAllowed(found *view) {
	allowed := []*state{p.latest()}
	if p.killed && (p.stale || strings.Contains(found.recovery, "damaged") && found.recovery != p.recovery) {
		allowed = append(allowed, p.previous)
		if p.wide {
			allowed = p.states
		}
	}
	if !slices.ContainsFunc(allowed, found.shows) {
		require.Fail(p.t, "a damaged store serves a wrong tree", "%v; it found: %s\n%s", p, found.recovery, p.latest().diff(&found.state))
	}
	if found.unreadable[place{snapshot: allSnapshots}] {
		return
	}
	require.ElementsMatch(p.t, slices.Collect(maps.Keys(p.snapshots)), slices.Collect(maps.Keys(found.snapshots)), "%v: snapshots; it found: %s", p, found.recovery)
	for name, tree := range found.snapshots {
		require.True(p.t, found.unreadable[place{snapshot: name}] || found.showsTree(name, p.snapshots[name], tree), "%v: snapshot %q is wrong", p, name)
	}
}

// write changes a damaged store. That may be refused, but must not make things worse.
func (p *patient) write(h Host, before *view) {
	s, err := h.Open(Setup{Cache: memvfs.NewCache(0)})
	if p.refused("open for writing", err) {
		p.requireNoWorse("a refused open", before, p.look(h))
		return
	}
	require.NotNil(p.t, before, "%v: a writer accepts what a reader refuses", p)
	p.requireNoWorse("opening for writing", before, p.read(s))
	planted := path.Join(s.Roots()[0], "planted")
	// Some of these fail, if they need damaged bytes.
	_ = s.FS().RemoveAll(fmt.Sprint(planted, "/package", p.random.IntN(15)))
	_ = s.FS().AppendFile(planted+"/large", noise(p.random, 100), 0o644)
	_ = s.FS().WriteFile(planted+"/new", noise(p.random, 30_000), 0o644)
	want := p.readTree(s)
	failed := p.refused("flush", s.FS().Flush(p.t.Context()))
	p.refused("close", s.Close())

	after := p.look(h)
	require.NotNil(p.t, after, "%v: writing has made the store unreadable", p)
	if failed && after.showsTree("", before.tree, after.tree) {
		want = before
	}
	want.notes, want.snapshots = before.notes, before.snapshots
	maps.Copy(want.unreadable, before.unreadable)
	p.requireNoWorse("writing", want, after)
}

// requireNoWorse checks that all that could be read before something was done reads the same after.
func (p *patient) requireNoWorse(doing string, before, after *view) {
	p.t.Helper()
	if before == nil {
		require.Nil(p.t, after, "%v: %s has hidden the damage", p, doing)
		return
	}
	require.NotNil(p.t, after, "%v: %s has made the store unreadable", p, doing)
	for where := range after.unreadable {
		require.True(p.t, before.unreadable[where], "%v: %s has damaged %+v", p, doing, where)
	}
	require.Equal(p.t, before.tree, after.tree, "%v: after %s", p, doing)
	require.Equal(p.t, before.notes, after.notes, "%v: after %s", p, doing)
	require.Equal(p.t, before.snapshots, after.snapshots, "%v: after %s", p, doing)
}
