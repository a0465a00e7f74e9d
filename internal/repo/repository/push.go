package repository

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// ErrNoSession fails the push of a store that has no name to push to.
var ErrNoSession = errors.New("the store has never been pushed, so it needs a repository and a name")

// PushOptions configure a push.
type PushOptions struct {
	// All sends everything again, which repairs a session from its store.
	All bool
	// Check reads the head if there is nothing to send.
	Check bool
	// Progress is told how many bytes of content have been read so far.
	Progress func(bytes int64)
}

// Push returns nil once the head has all that the store had committed before the call.
func (s *Session) Push(ctx context.Context, opts PushOptions) error {
	s.pushing.Lock()
	defer s.pushing.Unlock()
	if err := s.resolve(); err != nil {
		return err
	}
	state := s.store.State()
	switch {
	case state.Lost != "" && (state.Next == "" || state.makesConflict()):
		return state.Err()
	case state.Name == "" && state.Next == "":
		return ErrNoSession
	case state.Next == "" && len(state.Pending) == 0 && !opts.All && !s.store.Unsent():
		if !opts.Check {
			return nil
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.refreshLocked(ctx)
	}
	err := s.push(ctx, opts)
	if !errors.Is(err, fs.ErrExist) || state.Name == "" {
		return err
	}
	if err := s.change(func(state *State) { state.Next = "" }); err != nil { // it stays with the session that it has
		return err
	}
	if state.Lost != "" && (state.Next == state.Name || state.Next == state.Origin) {
		return s.store.State().Err()
	}
	return err
}

// A push is one attempt to add a layer to a head.
type push struct {
	*Session
	opts     PushOptions
	name     string
	founding bool // it makes the session
	old      Head // the head that it is to follow
	out      Outgoing

	next   Head
	chunks layer.Layer
	merged []pack.Ref // the layers that the new one replaces
	frees  bool       // it leaves enough garbage to let go of it at once
}

func (s *Session) push(ctx context.Context, opts PushOptions) error {
	state := s.store.State()
	return again(state.Name+state.Next, func() error {
		p := &push{Session: s, opts: opts, name: state.Name, founding: state.Next != ""}
		if p.founding {
			p.name = state.Next
		}
		err := p.run(ctx)
		if err != nil { // it may have moved the head, and in an outage one request fails sooner than an upload
			s.mu.Lock()
			s.seen = false
			s.mu.Unlock()
		}
		if errors.Is(err, errBaseDamaged) {
			opts.All = true
			return errChanged
		}
		return err
	})
}

func (p *push) run(ctx context.Context) (err error) {
	if p.founding {
		err = p.findName(ctx)
	} else {
		err = p.findHead(ctx)
	}
	if err != nil {
		return err
	}
	p.out, err = p.store.Outgoing(p.founding || p.opts.All)
	if err != nil {
		return err
	}
	defer p.out.Close()
	if err := p.upload(ctx); err != nil {
		return err
	}
	if err := p.recordTemplate(ctx); err != nil {
		return err
	}
	return p.commit(ctx)
}

// findHead makes no request, unless this is the first push or the last one failed.
func (p *push) findHead(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.prepareLocked(ctx); err != nil {
		return err
	}
	p.old, p.next = p.head, p.head
	return nil
}

// findName checks that the name is free, or has only an earlier attempt of this store.
func (p *push) findName(ctx context.Context) (err error) {
	if err := p.repo.beforeWriting(ctx, ifAbsent, ifWrongTag); err != nil {
		return err
	}
	p.old, err = p.repo.readHead(ctx, p.name)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.store.State()
	switch {
	case p.old.Kind == Free:
		return nil
	case state.owns(p.old):
		p.next = p.old
		return nil
	case !slices.Contains(state.Pending, p.old.First):
		return p.repo.taken(p.name, p.old)
	}
	if state.Origin == "" {
		state.Origin = p.name
	}
	return p.loseLocked(state, p.name, p.old)
}

// upload writes the packs, and sets the layers of the next head.
func (p *push) upload(ctx context.Context) error {
	rows, whole := p.out.Rows()
	base := p.store.State().Head.Layers
	p.frees = whole
	if !whole {
		if err := p.repack(rows); err != nil {
			return err
		}
	}
	packs := p.repo.Packs(p.name)
	w := packs.NewWriter(ctx, p.old.Seq+1)
	defer w.Close()
	damaged, err := p.addExtents(ctx, w)
	if err != nil {
		return err
	}
	p.chunks = layer.Merge(w.Chunks(), damaged)
	kept := base
	if whole {
		kept = nil
	}
	kept, encoded, err := p.repo.mergeLayers(ctx, packs, kept, layer.Merge(rows, p.chunks))
	if err != nil {
		return err
	}
	ref, err := w.Finish(encoded)
	p.next.Layers = append(slices.Clone(kept), ref)
	if !p.founding {
		p.next.Base, p.merged = base, base[len(kept):]
	}
	return err
}

// addExtents returns the old rows of the extents that it was to send again, and found damaged. Those
// fail the files that use them, as they did before, and do not hold up the rest.
func (p *push) addExtents(ctx context.Context, w *pack.Writer) (damaged layer.Layer, err error) {
	mustBeWhole := p.founding && !p.store.State().makesConflict()
	oldChunks := sync.OnceValues(p.out.Chunks)
	var data []byte
	var total int64
	for _, id := range p.out.Extents() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		data, err = p.out.AppendExtent(data[:0], id)
		if errors.Is(err, sink.ErrDamaged) && !mustBeWhole {
			old, _ := oldChunks() // without them, the damage is the error
			if value, _ := old.Get(layer.ChunkKey(id)); value != nil {
				damaged = append(damaged, layer.Row{Key: layer.ChunkKey(id), Value: value})
				continue
			}
		}
		if err == nil {
			err = w.Add(id, data)
		}
		if err != nil {
			return nil, err
		}
		total += int64(len(data))
		if p.opts.Progress != nil {
			p.opts.Progress(total)
		}
	}
	return damaged, nil
}

// recordTemplate keeps a clone's version for a new session, which may outlive the store.
func (p *push) recordTemplate(ctx context.Context) error {
	template := p.store.Template()
	if template == nil || p.next.Template != nil {
		return nil
	}
	ref := *template
	ref.Record = sessionRecord(p.name, p.old.Seq+1)
	p.next.Template = &ref
	return p.repo.writeRecord(ctx, ref, "the session "+p.name)
}

// commit writes the head, and then tells the store.
func (p *push) commit(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next.Kind, p.next.Seq, p.next.Commit, p.next.Pushed = SessionKind, p.old.Seq+1, rand.Text(), p.repo.now().UTC()
	if p.next.First == "" {
		p.next.First = p.next.Commit
	}
	state := p.store.State()
	if state.Lost != "" && !p.founding {
		return state.Err()
	}
	state = state.trying(p.next.Commit, p.old)
	if err := p.store.SetState(state); err != nil {
		return err
	}
	head, err := p.swapLocked(ctx, state)
	if err != nil {
		return err
	}

	p.head, p.seen = head, true
	sent := State{Name: p.name, Head: head}
	sent.Head.Base = nil
	if state.makesConflict() {
		sent.Lost, sent.Origin = state.Lost, state.Origin
	}
	if err := p.out.Sent(p.chunks, sent); err != nil {
		p.unsure = true
		return err
	}
	for _, ref := range p.merged {
		p.repo.Packs(p.name).ForgetLayer(ref)
	}
	if p.frees && len(head.Base) > 0 {
		_ = p.renewLocked(ctx) // which drops the base; if it fails, the next push does
	}
	return nil
}

// swapLocked writes the next head over any that has the number for which the packs were named.
func (p *push) swapLocked(ctx context.Context, state State) (Head, error) {
	old := p.old
	if !p.founding {
		old = p.head // with the tag of the latest renewal
	}
	for range maxRaces {
		if old.Seq != p.old.Seq {
			break
		}
		p.repo.grant(&p.next, p.lease)
		if state.makesConflict() { // nobody works on a conflict
			p.repo.grant(&p.next, Lease{Holder: p.lease.Holder})
		}
		head, err := p.repo.swap(ctx, p.name, old, p.next)
		switch {
		case err == nil || errors.Is(err, errChanged) && head.Commit == p.next.Commit:
			return head, nil
		case !errors.Is(err, errChanged) || p.founding:
			return Head{}, err
		}
		if err := p.seeLocked(ctx, head); err != nil {
			return Head{}, err
		}
		old = head
	}
	return Head{}, errChanged
}
