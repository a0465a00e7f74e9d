package repository

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// A record is an object that keeps a version of a template for one clone:
//
//	clones/TEMPLATE/VERSION/store.RANDOM       a store; the object says where it was made
//	clones/TEMPLATE/VERSION/session.SEQ.NAME   a session, made by the head with that number
type record struct {
	template string
	version  uint64
	id       string
}

const (
	storeRecordPrefix   = "store."
	sessionRecordPrefix = "session."

	clonesShown = 3
)

// ErrHasClones refuses to delete a template that is in use.
var ErrHasClones = errors.New("the template has clones")

func (c record) key() string {
	return fmt.Sprintf("%s%s/%d/%s", clonesPrefix, escape(c.template), c.version, c.id)
}

func parseRecord(key string) (c record, ok bool) {
	parts := strings.Split(key, "/")
	if len(parts) != 4 {
		return record{}, false
	}
	c.template, ok = unescape(parts[1])
	c.version, _ = strconv.ParseUint(parts[2], 10, 64) // what is wrong shows below
	c.id = parts[3]
	return c, ok && c.key() == key && (strings.HasPrefix(c.id, storeRecordPrefix) || strings.HasPrefix(c.id, sessionRecordPrefix))
}

func (ref TemplateRef) record() record { return record{ref.Name, ref.Version, ref.Record} }

func sessionRecord(name string, seq uint64) string {
	return fmt.Sprintf("%s%d.%s", sessionRecordPrefix, seq, escape(name))
}

// session undoes sessionRecord.
func (c record) session() (name string, seq uint64, ok bool) {
	number, escaped, _ := strings.Cut(strings.TrimPrefix(c.id, sessionRecordPrefix), ".")
	seq, _ = strconv.ParseUint(number, 10, 64) // what is wrong shows below
	name, ok = unescape(escaped)
	return name, seq, ok && sessionRecord(name, seq) == c.id
}

func (h Head) version(number uint64) (Version, bool) {
	i := slices.IndexFunc(h.Versions, func(v Version) bool { return v.Number == number })
	if i < 0 {
		return Version{}, false
	}
	return h.Versions[i], true
}

func (r *Repository) retired(name string, version uint64) error {
	return nameError{fmt.Sprintf("version %d of the template %s in %s is deleted, or about to be", version, name, r.location), fs.ErrNotExist}
}

// writeRecord returns nil only if the version will now stay.
func (r *Repository) writeRecord(ctx context.Context, ref TemplateRef, who string) error {
	key := ref.record().key()
	if _, err := r.bucket.Put(ctx, key, r.key.SealDocument(key, []byte(who)), bucket.Condition{}); err != nil {
		return err
	}
	head, err := r.readHead(ctx, ref.Name)
	if err != nil {
		return err
	}
	if version, ok := head.version(ref.Version); !ok || version.Retired {
		return r.retired(ref.Name, ref.Version)
	}
	return nil
}

// Unrecord says that a clone is gone.
func (r *Repository) Unrecord(ctx context.Context, ref TemplateRef) error {
	if ref.Record == "" {
		return nil
	}
	return r.bucket.Delete(ctx, ref.record().key())
}

func (r *Repository) listRecords(ctx context.Context, prefix string) ([]record, error) {
	var records []record
	for object, err := range r.bucket.List(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if c, ok := parseRecord(object.Key); ok {
			records = append(records, c)
		}
	}
	return records, nil
}

// records returns those of the versions that a head has.
func (r *Repository) records(ctx context.Context, name string, head Head) ([]record, error) {
	records, err := r.listRecords(ctx, clonesPrefix+escape(name)+"/")
	return slices.DeleteFunc(records, func(c record) bool {
		_, ok := head.version(c.version)
		return !ok
	}), err
}

// isStale reports whether a record is that of a session which is gone, or was never made.
func (r *Repository) isStale(ctx context.Context, c record) (bool, error) {
	name, seq, ok := c.session()
	if !ok {
		return false, nil
	}
	head, err := r.readHead(ctx, name)
	inUse := head.Template != nil && head.Template.record() == c
	return err == nil && head.Seq >= seq && !inUse, err
}

// hasClones names a few of them.
func (r *Repository) hasClones(ctx context.Context, name string, records []record) error {
	var shown []string
	for _, c := range records[:min(len(records), clonesShown)] {
		data, _, _ := r.bucket.Get(ctx, c.key()) // without it, the count must do
		if who, ok := r.key.OpenDocument(c.key(), data); ok {
			shown = append(shown, strconv.Quote(string(who)))
		}
	}
	return fmt.Errorf("%s in %s: %w: %d, such as %s", name, r.location, ErrHasClones, len(records), strings.Join(shown, ", "))
}

// dropVersions drops the versions of a template that unwanted picks, in two steps: it retires them,
// and asks again. unwanted gets the records as they were after the head was read. The name is free
// once no version is left.
func (r *Repository) dropVersions(ctx context.Context, name string, unwanted func(Head, []record, Version) bool) (head Head, records []record, err error) {
	head, err = r.readHead(ctx, name)
	if err != nil {
		return head, nil, err
	}
	err = again(name, func() (err error) {
		if head.Kind != TemplateKind {
			return nil
		}
		records, err = r.records(ctx, name, head)
		if err != nil {
			return err
		}
		versions, changed := retire(head.Versions, func(v Version) bool { return unwanted(head, records, v) })
		if !changed {
			return nil
		}
		next := Head{Kind: TemplateKind, Seq: head.Seq, Versions: versions}
		if len(versions) == 0 {
			next.Kind = Free
		}
		head, err = r.swap(ctx, name, head, next)
		if err != nil {
			return err
		}
		return errChanged // look again
	})
	return head, records, err
}

// retire takes one step: it marks the versions that are unwanted and no others, or if that is how
// they are marked, it leaves those out.
func retire(versions []Version, unwanted func(Version) bool) (next []Version, changed bool) {
	next = slices.Clone(versions)
	for i, v := range versions {
		next[i].Retired = unwanted(v)
		changed = changed || next[i].Retired != v.Retired
	}
	if changed {
		return next, true
	}
	next = slices.DeleteFunc(next, func(v Version) bool { return v.Retired })
	return next, len(next) < len(versions)
}
