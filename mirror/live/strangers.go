package live

import (
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// What calls hold in memory, roughly.
const (
	entryCost     = 256       // for each entry of a listing
	jsonEntryCost = 768       // and for its JSON
	changeCost    = 128       // for each change of an upload, and each block
	outputCost    = 4         // for each byte of output that is kept, copied and made JSON
	freeCost      = 256 << 10 // a call that holds less is not charged
)

// charge asks [Options.Charge] for memory.
func (l *local) charge(bytes int64) (uncharge func(), _ error) {
	if l.opts.Charge == nil || bytes < freeCost {
		return func() {}, nil
	}
	uncharge = func() { _ = l.opts.Charge(-bytes) } // only growth is refused
	if err := l.opts.Charge(bytes); err != nil {
		uncharge()
		return nil, protocol.Errorf(ErrNotServing, "%v", err)
	}
	return uncharge, nil
}

// A growingCharge is for a call that learns what it needs as it goes.
type growingCharge struct {
	session *local

	mu        sync.Mutex
	uncharged int64
	undo      []func()
}

func (g *growingCharge) add(bytes int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.uncharged += bytes
	if g.uncharged < freeCost {
		return nil
	}
	uncharge, err := g.session.charge(g.uncharged)
	if err != nil {
		return err
	}
	g.uncharged, g.undo = 0, append(g.undo, uncharge)
	return nil
}

func (g *growingCharge) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, uncharge := range g.undo {
		uncharge()
	}
	g.undo = nil
}

// over charges for the changes and blocks of an upload, which are all held until its commit.
func (g *growingCharge) over(read ChangeReader) ChangeReader {
	return func(stage Stage) filecopy.Changes {
		chargedStage := func(c memvfs.Content) (memvfs.Content, error) {
			if err := g.add(changeCost); err != nil {
				return c, err
			}
			return stage(c)
		}
		return func(yield func(memvfs.Change, error) bool) {
			for c, err := range read(chargedStage) {
				if err == nil {
					err = g.add(int64(changeCost + len(c.Path) + len(c.Target)))
				}
				if !yield(c, err) || err != nil {
					return
				}
			}
		}
	}
}

// conceal passes an error, which may be nil, through [Options.Conceal].
func (l *local) conceal(err error) error {
	if l.opts.Conceal == nil || err == nil {
		return err
	}
	return l.opts.Conceal(err)
}
