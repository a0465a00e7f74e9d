package repository

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// A Version is one publication of a template.
type Version struct {
	Number  uint64    `json:"number"` // the Seq of the head that added it, so never used again
	Time    time.Time `json:"time"`
	Entries int64     `json:"entries"`
	Bytes   int64     `json:"bytes"`
	Layer   pack.Ref  `json:"layer"`
	Start   []byte    `json:"start"`             // the rows of a new clone
	Retired bool      `json:"retired,omitempty"` // it takes no more clones
}

// A TemplateRef is all that a clone needs to read its version.
type TemplateRef struct {
	Name    string   `json:"name"`
	Version uint64   `json:"version"`
	Layer   pack.Ref `json:"layer"`
	Record  string   `json:"record,omitempty"` // the one that keeps the version for this clone
}

// A Tree is what is published.
type Tree struct {
	Entries, Bytes int64
	// Write calls put with each extent, and returns the template's rows and those of a new clone. It
	// is called again if another publishes meanwhile.
	Write func(put func(extent uint64, data []byte) error) (rows, start layer.Layer, err error)
}

// Publish adds a version to a template, which it makes if the name is free.
func (r *Repository) Publish(ctx context.Context, name string, tree Tree) (version Version, err error) {
	head, err := r.readHead(ctx, name)
	if err == nil {
		err = r.beforeWriting(ctx, ifAbsent, ifWrongTag)
	}
	if err != nil {
		return Version{}, err
	}
	err = again(name, func() (err error) {
		switch {
		case head.Kind == SessionKind:
			return r.taken(name, head)
		case slices.ContainsFunc(head.Versions, func(v Version) bool { return v.Layer.Equal(version.Layer) }):
			return nil
		case version.Number != head.Seq+1:
			version, err = r.writeVersion(ctx, name, head.Seq+1, tree)
			if err != nil {
				return err
			}
		}
		next := Head{Kind: TemplateKind, Seq: version.Number, Versions: append(slices.Clone(head.Versions), version)}
		head, err = r.swap(ctx, name, head, next)
		return err
	})
	return version, err
}

func (r *Repository) writeVersion(ctx context.Context, name string, number uint64, tree Tree) (Version, error) {
	w := r.Packs(name).NewWriter(ctx, number)
	defer w.Close()
	rows, start, err := tree.Write(w.Add)
	if err != nil {
		return Version{}, err
	}
	ref, err := w.Finish(layer.Merge(rows, w.Chunks()).Encode())
	return Version{Number: number, Time: r.now().UTC(), Entries: tree.Entries, Bytes: tree.Bytes, Layer: ref, Start: start.Encode()}, err
}

// Clone records a new clone of a template's newest version, and returns the rows that it starts
// with. who says where the clone is, for whoever wonders why the template cannot be deleted.
func (r *Repository) Clone(ctx context.Context, name, who string) (ref TemplateRef, start layer.Layer, err error) {
	err = again(name, func() error {
		head, err := r.Head(ctx, name, TemplateKind)
		if err != nil {
			return err
		}
		newest := head.Versions[len(head.Versions)-1]
		if newest.Retired {
			return r.retired(name, newest.Number)
		}
		start, err = layer.Decode(newest.Start)
		if err != nil {
			return fmt.Errorf("%w: %s: %w", pack.ErrDamaged, headKey(name), err)
		}
		ref, err = r.Record(ctx, TemplateRef{Name: name, Version: newest.Number, Layer: newest.Layer}, who)
		if errors.As(err, new(nameError)) {
			return errChanged
		}
		return err
	})
	return ref, start, err
}

// Record keeps a version for one more store, and returns the reference for that store.
func (r *Repository) Record(ctx context.Context, ref TemplateRef, who string) (TemplateRef, error) {
	ref.Record = storeRecordPrefix + rand.Text()
	err := r.writeRecord(ctx, ref, who)
	if err != nil {
		_ = r.Unrecord(context.WithoutCancel(ctx), ref) // err says more
	}
	return ref, err
}
