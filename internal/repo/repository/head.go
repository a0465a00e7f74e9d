package repository

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// maxLayers is far more than geometric merging leaves.
const maxLayers = 64

// A Kind is what a name stands for.
type Kind string

// The kinds. A name that was deleted, or never used, is Free.
const (
	Free         Kind = ""
	SessionKind  Kind = "session"
	TemplateKind Kind = "template"
)

// A Head says what a name stands for now. It is never deleted, so its Seq never goes back.
type Head struct {
	Kind  Kind      `json:"kind,omitempty"`
	Seq   uint64    `json:"seq"`   // grows whenever packs are added or given up on, but not with a lease
	Nonce string    `json:"nonce"` // new in each write
	Time  time.Time `json:"time"`  // of that write

	// Of a session.
	First    string       `json:"first,omitempty"`  // the commit that made it
	Commit   string       `json:"commit,omitempty"` // random, and new in each push and takeover
	Pushed   time.Time    `json:"pushed,omitzero"`
	Layers   []pack.Ref   `json:"layers,omitempty"` // oldest first
	Base     []pack.Ref   `json:"base,omitempty"`   // those before, on which an owner that missed this push builds
	Template *TemplateRef `json:"template,omitempty"`
	Holder   Holder       `json:"holder,omitzero"`
	Expires  time.Time    `json:"expires,omitzero"` // the holder's lease

	// Of a template, oldest first.
	Versions []Version `json:"versions,omitempty"`

	// Tag is the bucket's, and empty if there is no head. It is no part of the object.
	Tag string `json:"tag,omitempty"`
}

// A Holder is whoever last pushed or took over a session.
type Holder struct {
	Owner   string `json:"owner"`
	Address string `json:"address,omitempty"`
}

// errChanged says that another has written the head since it was read.
var errChanged = errors.New("the head has changed")

func headKey(name string) string { return headsPrefix + escape(name) }

// readHead returns the zero Head for a name that was never used. A damaged one has only its Tag.
func (r *Repository) readHead(ctx context.Context, name string) (Head, error) {
	if err := CheckName(name); err != nil {
		return Head{}, err
	}
	data, tag, err := r.bucket.Get(ctx, headKey(name))
	if errors.Is(err, fs.ErrNotExist) {
		return Head{}, nil
	}
	if err != nil {
		return Head{}, err
	}
	text, intact := r.key.OpenDocument(headKey(name), data)
	head, valid := decodeHead(text)
	if !intact || !valid {
		return Head{Tag: tag}, fmt.Errorf("%w: %s/%s cannot be read", pack.ErrDamaged, r.location, headKey(name))
	}
	head.Tag = tag
	return head, nil
}

func decodeHead(text []byte) (h Head, ok bool) {
	if json.Unmarshal(text, &h) != nil || len(h.Layers) > maxLayers || len(h.Base) > maxLayers {
		return Head{}, false
	}
	switch h.Kind {
	case SessionKind:
		return h, h.Commit != "" && len(h.Layers) > 0 && (h.Template == nil || CheckName(h.Template.Name) == nil)
	case TemplateKind:
		return h, len(h.Versions) > 0
	}
	return h, h.Kind == Free
}

// Head returns the head of a name that is of a kind, or with Free of either.
func (r *Repository) Head(ctx context.Context, name string, kind Kind) (Head, error) {
	head, err := r.readHead(ctx, name)
	if err != nil {
		return head, err
	}
	return head, r.checkKind(name, head, kind)
}

// nameError is an error about a name that matches one of package fs.
type nameError struct {
	text string
	is   error
}

func (e nameError) Error() string { return e.text }
func (e nameError) Unwrap() error { return e.is }

func (r *Repository) checkKind(name string, head Head, kind Kind) error {
	switch {
	case head.Kind == Free && kind == Free:
		return nameError{fmt.Sprintf("%s has nothing named %s", r.location, name), fs.ErrNotExist}
	case head.Kind == Free:
		return nameError{fmt.Sprintf("%s has no %s named %s", r.location, kind, name), fs.ErrNotExist}
	case kind != Free && head.Kind != kind:
		return nameError{fmt.Sprintf("%s in %s is a %s, not a %s", name, r.location, head.Kind, kind), fs.ErrInvalid}
	}
	return nil
}

func (r *Repository) taken(name string, head Head) error {
	return nameError{fmt.Sprintf("%s already has a %s named %s", r.location, head.Kind, name), fs.ErrExist}
}

// swap writes next in the place of old, and returns it as written. If the head is another by now, it
// returns that with errChanged. Then, as after any error, next may still have been written.
func (r *Repository) swap(ctx context.Context, name string, old, next Head) (Head, error) {
	next.Nonce, next.Time, next.Tag = rand.Text(), r.now().UTC(), ""
	data := r.key.SealDocument(headKey(name), encode(next))
	if len(data) > bucket.MaxGet {
		return Head{}, fmt.Errorf("the head of %s would be too large to read; if it is a template, gc drops its unused versions: %w", name, syscall.EFBIG)
	}
	var err error
	next.Tag, err = r.bucket.Put(ctx, headKey(name), data, bucket.Condition{Absent: old.Tag == "", Tag: old.Tag})
	if !errors.Is(err, bucket.ErrCondition) && !errors.Is(err, fs.ErrNotExist) {
		return next, err
	}
	current, err := r.readHead(ctx, name)
	switch {
	case err != nil:
		return Head{}, err
	case current.Nonce == next.Nonce: // the response to an earlier attempt was lost
		return current, nil
	case current.Tag == "":
		return Head{}, r.missingHead(ctx, name)
	}
	return current, errChanged
}

func (r *Repository) missingHead(ctx context.Context, name string) error {
	if err := r.Confirm(ctx); err != nil {
		return err
	}
	return fmt.Errorf("%w: %s/%s is missing", pack.ErrDamaged, r.location, headKey(name))
}

// again repeats a step while it loses races.
func again(name string, step func() error) error {
	for range maxRaces {
		if err := step(); !errors.Is(err, errChanged) {
			return err
		}
	}
	return fmt.Errorf("%s: %w", name, errBusy)
}

// each calls do for 0 up to n, a few at a time, until one fails.
func (r *Repository) each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return do(ctx, 0)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(r.parallel)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// readLayers returns layers merged, with their deletions.
func (r *Repository) readLayers(ctx context.Context, packs *pack.Packs, refs []pack.Ref) (layer.Layer, error) {
	layers := make([]layer.Layer, len(refs))
	err := r.each(ctx, len(refs), func(ctx context.Context, i int) (err error) {
		layers[i], err = packs.Layer(ctx, refs[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return layer.Merge(layers...), nil
}

// unlessMoved turns the damage that a reader of a head found into errChanged if the head has moved on,
// since a collector may then have deleted what it read.
func (r *Repository) unlessMoved(ctx context.Context, name string, head Head, err error) error {
	if !errors.Is(err, pack.ErrDamaged) {
		return err
	}
	current, readErr := r.readHead(ctx, name)
	if readErr != nil {
		return readErr
	}
	if current.Seq != head.Seq || len(current.Base) != len(head.Base) || len(current.Versions) != len(head.Versions) {
		return errChanged
	}
	return err
}

// names returns the names that have a head, sorted.
func (r *Repository) names(ctx context.Context) ([]string, error) {
	var names []string
	for object, err := range r.bucket.List(ctx, headsPrefix) {
		if err != nil {
			return nil, err
		}
		if name, ok := unescape(object.Key[len(headsPrefix):]); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// An Entry is a template or a session.
type Entry struct {
	Name string
	Head
	Clones int   // of a template
	Err    error // why the head cannot be read
}

// Stat describes one name.
func (r *Repository) Stat(ctx context.Context, name string) (Entry, error) {
	head, err := r.Head(ctx, name, Free)
	entry := Entry{Name: name, Head: head}
	if err != nil || head.Kind != TemplateKind {
		return entry, err
	}
	records, err := r.records(ctx, name, head)
	entry.Clones = len(records)
	return entry, err
}

// List describes all names, in order.
func (r *Repository) List(ctx context.Context) ([]Entry, error) {
	names, err := r.names(ctx)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(names))
	err = r.each(ctx, len(names), func(ctx context.Context, i int) (err error) {
		entries[i], err = r.Stat(ctx, names[i])
		switch {
		case errors.Is(err, pack.ErrDamaged):
			entries[i].Err = err
		case !errors.As(err, new(nameError)):
			return err
		}
		return nil
	})
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind == Free && e.Err == nil }), err
}
