package repository

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
)

// Delete frees a name. The collector deletes its packs. Without force it refuses a session whose
// lease is live, a template that has clones, and a head that is damaged or missing.
func (r *Repository) Delete(ctx context.Context, name string, force bool) error {
	if err := r.beforeWriting(ctx, ifWrongTag); err != nil {
		return err
	}
	head, err := r.Head(ctx, name, Free)
	if errors.Is(err, fs.ErrNotExist) && head.Tag == "" {
		err = r.unlessHeadless(ctx, name, err)
	}
	switch {
	case errors.Is(err, pack.ErrDamaged) && force:
		return r.deleteDamaged(ctx, name, head)
	case err != nil:
		return err
	case head.Kind == SessionKind:
		return r.deleteSession(ctx, name, head, force)
	}
	head, records, err := r.dropVersions(ctx, name, func(_ Head, records []record, _ Version) bool { return force || len(records) == 0 })
	if err == nil && head.Kind == TemplateKind {
		return r.hasClones(ctx, name, records)
	}
	return err
}

func (r *Repository) deleteSession(ctx context.Context, name string, head Head, force bool) error {
	session := head
	err := again(name, func() (err error) {
		if head.First != session.First { // it is deleted, by this call or another
			return nil
		}
		if !force && r.isHeld(head) {
			return held(name, head)
		}
		head, err = r.swap(ctx, name, head, Head{Seq: head.Seq + 1})
		return err
	})
	if err != nil || session.Template == nil {
		return err
	}
	return r.Unrecord(ctx, *session.Template)
}

// unlessHeadless turns the error of a name that has no head into damage, if its packs show that it had one.
func (r *Repository) unlessHeadless(ctx context.Context, name string, notFound error) error {
	seq, err := r.lastPackSeq(ctx, name)
	if err != nil {
		return err
	}
	if seq <= 1 {
		return notFound
	}
	head, err := r.readHead(ctx, name) // it may have been made meanwhile
	if err != nil {
		return err
	}
	if head.Tag != "" {
		return notFound
	}
	return r.missingHead(ctx, name)
}

// lastPackSeq is the highest number that a name's packs have, or 0.
func (r *Repository) lastPackSeq(ctx context.Context, name string) (seq uint64, _ error) {
	prefix := packsPrefix + escape(name) + "/"
	for object, err := range r.bucket.List(ctx, prefix) {
		if err != nil {
			return 0, err
		}
		if id, ok := pack.ParseID(strings.TrimPrefix(object.Key, prefix)); ok {
			seq = max(seq, id.Seq)
		}
	}
	return seq, nil
}

// deleteDamaged takes the head's number from the names of its packs.
func (r *Repository) deleteDamaged(ctx context.Context, name string, head Head) error {
	seq, err := r.lastPackSeq(ctx, name)
	if err != nil {
		return err
	}
	_, err = r.swap(ctx, name, head, Head{Seq: seq + 1})
	return err
}
