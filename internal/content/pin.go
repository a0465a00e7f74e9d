package content

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	never = math.MaxUint64

	// stallLimit is how long a queue's pin may keep more than its limit without moving on.
	stallLimit = 30 * time.Second
)

// A Pin keeps the blocks that files used as of a range of commits. So what is written later, and
// dropped again, is reused beside it. While it is open it also keeps what the keeper lends.
//
// The methods of a nil Pin do nothing.
type Pin struct {
	keeper *Keeper
	limit  int64 // on keptBytes, for a queue's pin

	mu      sync.Mutex
	commits commitRange
	expired bool

	// Guarded by keeper.mu. What a pin keeps is set aside here, so that no Collect looks at it again.
	kept      blockSet
	keptBytes int64
	keptFrom  uint64 // commits.from when the first was set aside
	keptSince time.Time
}

// A commitRange includes both ends.
type commitRange struct{ from, to uint64 }

var noCommits = commitRange{from: never}

// Pin returns an open pin on the tree as it is now.
func (k *Keeper) Pin() *Pin {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	now := k.now.Load()
	p := &Pin{keeper: k, limit: math.MaxInt64, commits: commitRange{now, now}, keptFrom: now}
	k.pins[p] = struct{}{}
	k.setOpenLocked(append(k.open, p))
	return p
}

func (k *Keeper) setOpenLocked(open []*Pin) {
	k.open = open
	if len(open) == 0 {
		k.oldestOpen.Store(never)
	} else {
		k.oldestOpen.Store(open[0].commits.from)
	}
}

// Lend has every open pin keep r, as it is not known whose is the caller's.
func (k *Keeper) Lend(r Rope) {
	if k == nil || k.oldestOpen.Load() == never {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for piece := range r.All() {
		b := piece.Block
		if b.keeper != k {
			continue
		}
		b.mu.Lock()
		for _, p := range k.open {
			if !b.usedIn(p.commits) {
				p.keepLocked(b)
			}
		}
		b.mu.Unlock()
	}
}

// MustLend reports whether the tree has changed since an open pin was taken. If not, the pins keep
// all its content anyway.
func (k *Keeper) MustLend() bool { return k != nil && k.oldestOpen.Load() < k.now.Load() }

// Seal says that the pin's holder has all that it will read. Nothing more is lent to it.
func (p *Pin) Seal() {
	if p == nil {
		return
	}
	k := p.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	k.setOpenLocked(slices.DeleteFunc(k.open, func(open *Pin) bool { return open == p }))
}

// Release ends the pin. Releasing it again does nothing.
func (p *Pin) Release() {
	if p == nil {
		return
	}
	p.Seal()
	k := p.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.pins, p)
	p.giveBackLocked()
}

// PinQueue returns a pin for a queue of commits, which is empty at first. If it keeps more than
// limit bytes and does not advance for half a minute, it expires and keeps nothing.
func (k *Keeper) PinQueue(limit int64) *Pin {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	p := &Pin{keeper: k, limit: limit, commits: noCommits}
	k.pins[p] = struct{}{}
	return p
}

// before is the state that a commit started from. Its records can carry what it removed.
func before(commit uint64) uint64 { return max(commit, 1) - 1 }

// Extend notes that a commit joins the queue. It must precede [Keeper.Committed] for that commit.
func (p *Pin) Extend(commit uint64) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.commits = commitRange{min(p.commits.from, before(commit)), commit}
}

// Advance notes that the queue is done with all before a commit. It reports false if the pin has expired.
func (p *Pin) Advance(commit uint64) bool {
	if p == nil {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.commits.from = before(commit)
	return !p.expired
}

// Clear notes that the queue is empty, and reports whether the pin had expired.
func (p *Pin) Clear() (expired bool) {
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	expired = p.expired
	p.commits, p.expired = noCommits, false
	return expired
}

// current returns the commits that the pin keeps.
func (p *Pin) current() commitRange {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expired {
		return noCommits
	}
	return p.commits
}

// reviewLocked gives back what a queue's pin has set aside, once it has advanced or stalled.
func (p *Pin) reviewLocked() {
	if len(p.kept) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	advanced := p.commits.from != p.keptFrom
	stalled := !advanced && p.keptBytes > p.limit && time.Since(p.keptSince) > stallLimit
	if stalled {
		p.expired = true
	}
	if advanced || stalled {
		p.giveBackLocked()
	}
}

func (p *Pin) giveBackLocked() {
	maps.Copy(p.keeper.garbage, p.kept)
	p.kept, p.keptBytes = nil, 0
}

// keepLocked sets b aside. It needs both keeper.mu and b.mu.
func (p *Pin) keepLocked(b *Block) {
	if p.kept == nil {
		p.kept = make(blockSet)
		p.keptSince = time.Now()
	}
	if _, kept := p.kept[b]; !kept {
		p.kept[b] = struct{}{}
		p.keptBytes += int64(b.size)
	}
}

// usedIn reports whether a file may have used the block as of one of the commits.
func (u *uses) usedIn(commits commitRange) bool {
	return u.born <= commits.to && (u.files > 0 || commits.from < u.dropped)
}

// activePins are the pins that keep anything, as one Collect sees them.
type activePins []activePin

type activePin struct {
	*Pin
	seen commitRange
}

func (k *Keeper) activePinsLocked() (active activePins) {
	for p := range k.pins {
		if seen := p.current(); seen != noCommits {
			active = append(active, activePin{p, seen})
		}
	}
	return active
}

// keepLocked sets b aside with the first pin that keeps it, and reports whether there is one.
func (pins activePins) keepLocked(b *Block) bool {
	for _, p := range pins {
		_, lent := p.kept[b]
		if !lent && !b.usedIn(p.seen) {
			continue
		}
		if len(p.kept) == 0 {
			p.keptFrom = p.seen.from
		}
		p.keepLocked(b)
		return true
	}
	return false
}
