package repository

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// Collected is the result of a collection.
type Collected struct {
	Packs, Bytes               int64 // deleted
	WaitingPacks, WaitingBytes int64 // garbage that is in its grace period
	KeptPacks, KeptBytes       int64 // in use
}

// A collection finds the garbage of one name.
//
// Deleting a pack that the head cannot reach is safe at once. The grace period is for former owners,
// which may still read their old packs. It runs from the head's last change, or if the head keeps
// changing, from a note that an earlier collection left of the garbage that it found.
type collection struct {
	*Repository
	name    string
	grace   time.Duration
	dryRun  bool
	objects map[pack.ID]bucket.Object
	notes   []bucket.Object
	records []record

	found   Collected
	unnoted []string // garbage that no note has yet
	garbage []string // the keys to delete
}

// Collect deletes what no head can reach. If it cannot read something, it deletes nothing.
func (r *Repository) Collect(ctx context.Context, grace time.Duration, dryRun bool) (Collected, error) {
	if !dryRun {
		if err := r.beforeWriting(ctx, ifAbsent, ifWrongTag); err != nil {
			return Collected{}, err
		}
	}
	collections, garbage, err := r.survey(ctx, grace, dryRun)
	if err != nil {
		return Collected{}, err
	}
	err = r.each(ctx, len(collections), func(ctx context.Context, i int) error {
		c := collections[i]
		return again(c.name, func() error { return c.plan(ctx) })
	})
	if err != nil {
		return Collected{}, fmt.Errorf("nothing was deleted: %w", err)
	}
	var total Collected
	for _, c := range collections {
		garbage = append(garbage, c.garbage...)
		total = Collected{
			total.Packs + c.found.Packs, total.Bytes + c.found.Bytes,
			total.WaitingPacks + c.found.WaitingPacks, total.WaitingBytes + c.found.WaitingBytes,
			total.KeptPacks + c.found.KeptPacks, total.KeptBytes + c.found.KeptBytes,
		}
	}
	if dryRun {
		return total, nil
	}
	err = r.each(ctx, len(garbage), func(ctx context.Context, i int) error { return r.bucket.Delete(ctx, garbage[i]) })
	if err != nil {
		return Collected{}, err
	}
	return total, r.each(ctx, len(collections), func(ctx context.Context, i int) error { return collections[i].writeNote(ctx) })
}

// survey sorts the bucket's objects by name. It leaves alone any that it does not know.
func (r *Repository) survey(ctx context.Context, grace time.Duration, dryRun bool) (collections []*collection, probes []string, err error) {
	byName := make(map[string]*collection)
	for object, err := range r.bucket.List(ctx, "") {
		if err != nil {
			return nil, nil, err
		}
		kind, rest, _ := strings.Cut(object.Key, "/")
		escaped, rest, _ := strings.Cut(rest, "/")
		if kind+"/" == probesPrefix && r.now().Sub(object.Written) > time.Hour {
			probes = append(probes, object.Key)
		}
		name, ok := unescape(escaped)
		if !ok {
			continue
		}
		c := byName[name]
		if c == nil {
			c = &collection{Repository: r, name: name, grace: grace, dryRun: dryRun, objects: make(map[pack.ID]bucket.Object)}
			byName[name] = c
		}
		switch kind + "/" {
		case packsPrefix:
			if id, ok := pack.ParseID(rest); ok {
				c.objects[id] = object
			}
		case garbagePrefix:
			c.notes = append(c.notes, object)
		case clonesPrefix:
			if record, ok := parseRecord(object.Key); ok {
				c.records = append(c.records, record)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		collections = append(collections, byName[name])
	}
	return collections, probes, nil
}

func (c *collection) isPast(t time.Time) bool { return c.grace == 0 || c.now().Sub(t) >= c.grace }

// head reads the name's head, which must exist if there are packs for any but the first.
func (c *collection) head(ctx context.Context) (Head, error) {
	head, err := c.readHead(ctx, c.name)
	if err != nil || head.Tag != "" {
		return head, err
	}
	for id := range c.objects {
		if id.Seq > 1 {
			return head, c.missingHead(ctx, c.name)
		}
	}
	return head, nil
}

func (c *collection) plan(ctx context.Context) error {
	c.found, c.unnoted, c.garbage = Collected{}, nil, nil
	head, err := c.head(ctx)
	if err != nil {
		return err
	}
	if head.Kind == TemplateKind {
		head, err = c.dropOldVersions(ctx, head)
		if err != nil {
			return err
		}
	}
	if err := c.planRecords(ctx, head); err != nil {
		return err
	}
	reached, err := c.reach(ctx, head)
	if err != nil {
		return c.unlessMoved(ctx, c.name, head, err)
	}
	abandoned, err := c.fenceUploads(ctx, head)
	if err != nil {
		return err
	}
	noted, err := c.readNotes(ctx)
	if err != nil {
		return err
	}
	for id, object := range c.objects {
		due, isNoted := noted[id.String()]
		switch {
		case reached[id] || id.Seq > head.Seq+1 || id.Seq > head.Seq && !abandoned:
			c.found.KeptPacks++
			c.found.KeptBytes += object.Size
		case id.Seq > head.Seq || due || c.isPast(head.Time):
			c.found.Packs++
			c.found.Bytes += object.Size
			c.garbage = append(c.garbage, object.Key)
		default:
			c.found.WaitingPacks++
			c.found.WaitingBytes += object.Size
			if !isNoted {
				c.unnoted = append(c.unnoted, id.String())
			}
		}
	}
	slices.Sort(c.garbage)
	return nil
}

// dropOldVersions drops those that are not the newest, and have no clones.
func (c *collection) dropOldVersions(ctx context.Context, head Head) (Head, error) {
	unwanted := func(head Head, records []record, v Version) bool {
		isNewest := v.Number == head.Versions[len(head.Versions)-1].Number
		return !isNewest && !slices.ContainsFunc(records, func(c record) bool { return c.version == v.Number })
	}
	if !c.dryRun {
		head, _, err := c.dropVersions(ctx, c.name, unwanted)
		return head, err
	}
	kept := slices.DeleteFunc(slices.Clone(head.Versions), func(v Version) bool { return unwanted(head, c.records, v) })
	if len(kept) < len(head.Versions) {
		head.Versions, head.Time = kept, c.now()
	}
	return head, nil
}

// planRecords finds the records of versions and of sessions that are gone.
func (c *collection) planRecords(ctx context.Context, head Head) error {
	stale := make([]bool, len(c.records))
	err := c.each(ctx, len(c.records), func(ctx context.Context, i int) (err error) {
		_, kept := head.version(c.records[i].version)
		stale[i] = !kept && c.records[i].version <= head.Seq
		if kept {
			stale[i], err = c.isStale(ctx, c.records[i])
		}
		return err
	})
	for i, record := range c.records {
		if stale[i] {
			c.garbage = append(c.garbage, record.key())
		}
	}
	return err
}

// trees returns the lists of layers that a head keeps, each of which makes one tree.
func (h Head) trees() [][]pack.Ref {
	trees := [][]pack.Ref{h.Layers, h.Base}
	for _, v := range h.Versions {
		trees = append(trees, []pack.Ref{v.Layer})
	}
	return trees
}

// reach returns the packs that a head needs.
func (c *collection) reach(ctx context.Context, head Head) (map[pack.ID]bool, error) {
	reached := make(map[pack.ID]bool)
	for _, refs := range head.trees() {
		rows, err := c.readLayers(ctx, c.packs(c.name, nil), refs)
		if err != nil {
			return nil, err
		}
		for _, ref := range refs {
			place, _ := ref.Locate() // it was just read
			reached[place.Pack] = true
		}
		for _, chunk := range rows.Chunks() {
			place, err := pack.PlaceOf(chunk)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			reached[place.Pack] = true
		}
	}
	return reached, nil
}

// fenceUploads gives up on the packs for the next head, if none has come for the grace period. It
// moves the head on, so that a writer which is only slow starts over.
func (c *collection) fenceUploads(ctx context.Context, head Head) (abandoned bool, err error) {
	for id, object := range c.objects {
		switch {
		case id.Seq != head.Seq+1:
		case !c.isPast(object.Written):
			return false, nil
		default:
			abandoned = true
		}
	}
	if !abandoned || c.dryRun {
		return abandoned, nil
	}
	next := head
	next.Seq++
	_, err = c.swap(ctx, c.name, head, next)
	return err == nil, err
}

// readNotes returns the packs that earlier collections found to be garbage, and whether their grace is over.
func (c *collection) readNotes(ctx context.Context) (map[string]bool, error) {
	due := make(map[string]bool)
	for _, note := range c.notes {
		data, _, err := c.bucket.Get(ctx, note.Key)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var ids []string
		_ = json.Unmarshal(data, &ids) // the grace of what it named starts again
		for _, id := range ids {
			due[id] = due[id] || c.isPast(note.Written)
		}
		if c.isPast(note.Written) {
			c.garbage = append(c.garbage, note.Key)
		}
	}
	return due, nil
}

// notedPacks keeps a note well under bucket.MaxGet.
const notedPacks = 100_000

func (c *collection) writeNote(ctx context.Context) error {
	for ids := range slices.Chunk(c.unnoted, notedPacks) {
		key := garbagePrefix + escape(c.name) + "/" + rand.Text()
		if _, err := c.bucket.Put(ctx, key, encode(ids), bucket.Condition{}); err != nil {
			return err
		}
	}
	return nil
}
