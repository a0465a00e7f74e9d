//go:build !js

package repo

import (
	"cmp"
	"context"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/crypt"
	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// Errors that match with [errors.Is]. A name that a repository lacks matches [io/fs.ErrNotExist], one
// that is taken [io/fs.ErrExist], and one that is not allowed [syscall.EINVAL].
var (
	ErrNoRepository = repository.ErrNoRepository // there is none, or not that of the store
	ErrWrongKey     = crypt.ErrWrongKey
	ErrUnavailable  = bucket.ErrUnavailable // still, after a few seconds of trying
	ErrUnsafe       = repository.ErrUnsafe  // the server ignores conditional writes
	ErrDamaged      = pack.ErrDamaged       // it also matches mirror.ErrDamaged
	ErrHasClones    = repository.ErrHasClones
	ErrTakenOver    = repository.ErrTakenOver
	ErrNoSession    = repository.ErrNoSession
)

// A HeldError refuses a session whose lease is live. It has the session's Name, the Owner that holds
// it, that owner's Address, and when the lease Expires. It matches mirror.ErrInUse.
type HeldError = repository.HeldError

// CheckName refuses what cannot name a template or a session. A name is up to 100 letters, digits,
// dots, dashes and underscores. It starts with a letter or digit, and does not end in a dot.
func CheckName(name string) error { return repository.CheckName(name) }

// A Kind is what a name stands for.
type Kind string

// The kinds.
const (
	Template Kind = "template"
	Session  Kind = "session"
	Damaged  Kind = "damaged" // its head cannot be read
)

// An Entry is a template or a session.
type Entry struct {
	Name string
	ID   string // of a session: unlike its name, it is never used again
	Kind Kind
	Time time.Time // of the last publication or push

	// Version is a template's newest, or that of a session's Template. Its number grows, and may skip.
	Version  uint64
	Template string // of a session that is a clone

	// Of a template: the size of its newest version, and the clones of all.
	Entries, Bytes int64
	Clones         int

	// Of a session: who last pushed or resumed it, and whether their lease is live.
	Owner, Address string
	Held           bool
}

func entryOf(e repository.Entry) Entry {
	entry := Entry{
		Name: e.Name, ID: e.First, Kind: Kind(e.Kind), Time: e.Pushed, Clones: e.Clones,
		Owner: e.Holder.Owner, Address: e.Holder.Address, Held: time.Now().Before(e.Expires),
	}
	switch {
	case e.Err != nil:
		entry.Kind = Damaged
	case e.Template != nil:
		entry.Template, entry.Version = e.Template.Name, e.Template.Version
	case len(e.Versions) > 0:
		newest := e.Versions[len(e.Versions)-1]
		entry.Version, entry.Time, entry.Entries, entry.Bytes = newest.Number, newest.Time, newest.Entries, newest.Bytes
	}
	return entry
}

// Stat describes one template or session. For a session it makes one request.
func (r *Repo) Stat(ctx context.Context, name string) (Entry, error) {
	entry, err := r.inner().Stat(ctx, name)
	if err != nil {
		return Entry{}, err
	}
	return entryOf(entry), nil
}

// List describes all templates and sessions, in the order of their names. It makes a request for each.
func (r *Repo) List(ctx context.Context) ([]Entry, error) {
	found, err := r.inner().List(ctx)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = entryOf(e)
	}
	return entries, nil
}

// DeleteOptions configure [Repo.Delete].
type DeleteOptions struct {
	// Force deletes a session that is held, a name that is damaged, and a template that has clones.
	// Those clones can then no longer be read.
	Force bool
}

// Delete deletes a session, or a template with all its versions. [Repo.GC] frees the space. Nil
// options are the defaults.
func (r *Repo) Delete(ctx context.Context, name string, opts *DeleteOptions) error {
	return r.inner().Delete(ctx, name, opts != nil && opts.Force)
}

// DefaultGrace is the default of [GCOptions].Grace.
const DefaultGrace = 24 * time.Hour

// GCOptions configure [Repo.GC]. The zero value of each field is its default.
type GCOptions struct {
	// Grace is how long garbage stays, for the former owner of a session that still reads it, and for
	// an upload that has stalled. What the repository holds is safe whatever it is. Negative is none.
	Grace time.Duration
	// DryRun only counts, and changes nothing.
	DryRun bool
}

// Collected counts the Packs and Bytes that [Repo.GC] deleted, the WaitingPacks and WaitingBytes that are
// in their grace period, and the KeptPacks and KeptBytes that are in use.
type Collected = repository.Collected

// GC deletes what no session or template needs, and the older versions that have no clones. It is safe
// beside any other use of the repository. If it cannot read something, it deletes no pack. Nil options
// are the defaults.
func (r *Repo) GC(ctx context.Context, opts *GCOptions) (Collected, error) {
	opts = cmp.Or(opts, &GCOptions{})
	return r.inner().Collect(ctx, max(0, cmp.Or(opts.Grace, DefaultGrace)), opts.DryRun)
}
