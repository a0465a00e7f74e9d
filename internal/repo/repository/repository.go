// Package repository keeps templates and sessions in a bucket, as layers of rows that it does not
// interpret but for those of chunks. docs/format.md has the objects and their layout.
//
// Each name has a head, the only object that changes, and only by a conditional write. Three rules
// make everything else safe with no lock and no clock:
//
//   - A pack is named for the head that is to follow the one its writer read. So once a head has that
//     number and does not reach the pack, no head ever will, and the collector may delete it.
//   - A store owns a session while the head's commit is one that the store recorded before it wrote it.
//   - A clone records itself, and then checks that its version is not retired. A version is retired,
//     and then dropped if it has no record. One side always sees the other.
package repository

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/crypt"
	"github.com/vfsmirror/vfsmirror/internal/repo/diskcache"
	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
	"github.com/vfsmirror/vfsmirror/sink"
)

const (
	format = 1

	configKey     = "config"
	headsPrefix   = "heads/"
	packsPrefix   = "packs/"
	clonesPrefix  = "clones/"
	garbagePrefix = "garbage/"
	probesPrefix  = "probes/"

	// maxRaces bounds how often a step starts over because another has changed the head.
	maxRaces = 20
	// parallelRequests bounds those of one call.
	parallelRequests = 16
)

// Errors that match with [errors.Is].
var (
	ErrNoRepository = errors.New("no repository")
	ErrUnsafe       = errors.New("the server ignores conditional writes, so two machines could both write a session")
	errBusy         = errors.New("others keep changing it; try again")
)

// Options configure Open.
type Options struct {
	Secret *crypt.Secret
	Cache  *diskcache.Cache // nil for a bucket on this machine
	Create bool             // make the repository if the bucket is empty
	// ID, if set, is the only repository that will do. Then one that the cache knows opens with no request.
	ID string
}

// A Repository is safe for concurrent use, and needs no closing.
type Repository struct {
	location string
	server   string // the bucket's own name for where it is, if it has one
	bucket   bucket.Bucket
	cache    *diskcache.Cache
	config   []byte
	id       string
	key      *crypt.Key
	now      func() time.Time
	parallel int

	mu        sync.Mutex
	confirmed bool // the bucket itself has shown this config
	proven    map[bucket.Condition]bool
}

type config struct {
	Format int    `json:"vfsmirror_repository"`
	ID     string `json:"id"`
	Key    []byte `json:"key,omitempty"` // wrapped by age
}

const configStart = `{"vfsmirror_repository"`

// plain protects the config, which is read before any key is known.
var plain *crypt.Key

// Open opens the repository in b. The location names it in errors.
func Open(ctx context.Context, location string, b bucket.Bucket, opts Options) (*Repository, error) {
	r := &Repository{
		location: location, bucket: retrying{b, location}, cache: opts.Cache,
		now: time.Now, parallel: parallelRequests, proven: make(map[bucket.Condition]bool),
	}
	if named, ok := b.(fmt.Stringer); ok {
		r.server = named.String()
	}
	c, err := r.findConfig(ctx, opts)
	if err != nil {
		return nil, err
	}
	r.id = c.ID
	r.key, err = opts.Secret.Unwrap(c.Key)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return r, nil
}

type offlineKey struct{}

// Offline returns a context in which a repository in a bucket opens only if the cache knows it.
func Offline(ctx context.Context) context.Context { return context.WithValue(ctx, offlineKey{}, true) }

func (r *Repository) findConfig(ctx context.Context, opts Options) (config, error) {
	if opts.ID != "" {
		r.config = r.cache.Get(opts.ID + "/" + configKey)
		if c, err := r.decodeConfig(r.config); err == nil {
			return c, nil
		}
	}
	if r.cache != nil && ctx.Value(offlineKey{}) != nil {
		return config{}, bucket.ErrUnavailable
	}
	var err error
	r.config, err = r.readConfig(ctx)
	if errors.Is(err, ErrNoRepository) && opts.Create {
		r.config, err = r.create(ctx, opts.Secret)
	}
	if err != nil {
		return config{}, err
	}
	c, err := r.decodeConfig(r.config)
	if err != nil {
		return config{}, err
	}
	if opts.ID != "" && c.ID != opts.ID {
		return config{}, r.foreign()
	}
	r.confirmed = true
	r.cache.Put(c.ID+"/"+configKey, r.config)
	return c, nil
}

func (r *Repository) readConfig(ctx context.Context) ([]byte, error) {
	data, _, err := r.bucket.Get(ctx, configKey)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w at %s", ErrNoRepository, r.location)
	}
	return data, err
}

func (r *Repository) foreign() error {
	return fmt.Errorf("%w of this store at %s, but another one", ErrNoRepository, r.location)
}

func (r *Repository) decodeConfig(data []byte) (config, error) {
	var c config
	text, intact := plain.OpenDocument(configKey, data)
	err := json.Unmarshal(text, &c)
	switch {
	case c.Format > format && intact:
		return c, fmt.Errorf("the repository %s needs a newer vfsmirror: %w", r.location, sink.ErrNewerFormat)
	case intact && err == nil && c.Format == format && c.ID != "":
		return c, nil
	case strings.HasPrefix(string(data), configStart) || strings.HasPrefix(configStart, string(data)):
		return c, fmt.Errorf("%w: %s/%s cannot be read", pack.ErrDamaged, r.location, configKey)
	}
	return c, fmt.Errorf("%w at %s: its %s belongs to something else", ErrNoRepository, r.location, configKey)
}

// create returns the config of a new repository, or of one that another has just made.
func (r *Repository) create(ctx context.Context, secret *crypt.Secret) ([]byte, error) {
	for object, err := range r.bucket.List(ctx, "") {
		if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(object.Key, probesPrefix) {
			data, err := r.readConfig(ctx)
			if errors.Is(err, ErrNoRepository) {
				err = fmt.Errorf("%w, and a new one needs an empty place, but there is %q", err, object.Key)
			}
			return data, err
		}
	}
	if err := r.probe(ctx); err != nil {
		return nil, err
	}
	c := config{Format: format, ID: rand.Text()}
	if secret != nil {
		var err error
		c.Key, err = secret.NewKey()
		if err != nil {
			return nil, err
		}
	}
	data := plain.SealDocument(configKey, encode(c))
	_, err := r.bucket.Put(ctx, configKey, data, ifAbsent)
	if errors.Is(err, bucket.ErrCondition) {
		return r.readConfig(ctx)
	}
	return data, err
}

// Conditions that no object which exists can meet.
var (
	ifAbsent   = bucket.Condition{Absent: true}
	ifWrongTag = bucket.Condition{Tag: strings.Repeat("0", 32)}
)

// probe proves both conditions where there is no object yet.
func (r *Repository) probe(ctx context.Context) error {
	key := probesPrefix + rand.Text()
	if _, err := r.bucket.Put(ctx, key, nil, bucket.Condition{}); err != nil {
		return err
	}
	err := r.prove(ctx, key, nil, ifAbsent, ifWrongTag)
	_ = r.bucket.Delete(ctx, key) // a writer may lack the right, and the collector does it then
	return err
}

// prove writes an object's own bytes over it, under conditions that must make that fail.
func (r *Repository) prove(ctx context.Context, key string, data []byte, conditions ...bucket.Condition) error {
	for _, when := range conditions {
		r.mu.Lock()
		proven := r.proven[when]
		r.mu.Unlock()
		if proven {
			continue
		}
		_, err := r.bucket.Put(ctx, key, data, when)
		if err == nil || errors.Is(err, errors.ErrUnsupported) {
			return fmt.Errorf("%s: %w", r.location, ErrUnsafe)
		}
		if !errors.Is(err, bucket.ErrCondition) {
			return err
		}
		r.mu.Lock()
		r.proven[when] = true
		r.mu.Unlock()
	}
	return nil
}

// beforeWriting checks, once each, that the bucket still holds this repository and that it enforces
// the conditions.
func (r *Repository) beforeWriting(ctx context.Context, conditions ...bucket.Condition) error {
	r.mu.Lock()
	confirmed := r.confirmed
	r.mu.Unlock()
	if !confirmed {
		if err := r.Confirm(ctx); err != nil {
			return err
		}
	}
	if err := r.prove(ctx, configKey, r.config, conditions...); err != nil {
		return err
	}
	if slices.Contains(conditions, ifWrongTag) && !r.cache.Has(r.proofKey()) {
		r.cache.Put(r.proofKey(), nil)
	}
	return nil
}

func (r *Repository) proofKey() string { return r.id + "/proven/" + r.server + "/" + r.location }

// proveOnce is the proof for a session's owner, who pushes too often to pay for one in each process:
// it is made once for each server that this machine reaches.
func (r *Repository) proveOnce(ctx context.Context) error {
	if r.cache == nil || r.cache.Has(r.proofKey()) {
		return nil
	}
	return r.beforeWriting(ctx, ifWrongTag)
}

// Confirm asks the bucket whether it still holds this repository.
func (r *Repository) Confirm(ctx context.Context) error {
	data, err := r.readConfig(ctx)
	if err != nil {
		return err
	}
	if string(data) != string(r.config) {
		return r.foreign()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.confirmed = true
	return nil
}

// Location is where the repository is.
func (r *Repository) Location() string { return r.location }

// ID is random, and stays the same wherever the repository moves.
func (r *Repository) ID() string { return r.id }

// Cache is the cache of its packs, or nil if they are on this machine.
func (r *Repository) Cache() *diskcache.Cache { return r.cache }

// Packs returns a reader of the packs of a name. Keep it: it learns how much to fetch at once.
func (r *Repository) Packs(name string) *pack.Packs { return r.packs(name, r.cache) }

func (r *Repository) packs(name string, cache *diskcache.Cache) *pack.Packs {
	return pack.New(r.bucket, packsPrefix+escape(name)+"/", r.key, cache, r.id)
}

// encode is for this package's own types, which cannot fail.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}
