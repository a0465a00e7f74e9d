package memvfs

import (
	"context"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

// A file that is still being written is joined only once it has this many times too many pieces.
const busyFragments = 8

// noteFragments remembers a file that small writes have cut into many pieces.
func (t *tree) noteFragments(n *node) {
	if !(*content.Rope)(&n.Content).Fragmented(1) || t.keeperOf(n) == nil {
		return
	}
	if t.fragmented == nil {
		t.fragmented = make(map[*node]struct{})
	}
	t.fragmented[n] = struct{}{}
}

func (fsys internals) Defragment(ctx context.Context, quietSince time.Time, room int64) (left bool) {
	t := fsys.tree
	var files []*node
	t.mu.Lock()
	for n := range t.fragmented {
		rope := n.Content.rope()
		if n.Ctime >= quietSince.UnixNano() && !rope.Fragmented(busyFragments) {
			continue
		}
		delete(t.fragmented, n)
		if cost := rope.JoinCost(); cost <= room {
			files = append(files, n)
			room -= cost
		}
	}
	left = len(t.fragmented) > 0
	t.mu.Unlock()
	for _, n := range files {
		fsys.defragment(ctx, n)
	}
	return left
}

// defragment gives up on what it cannot read or store. The file is as good as it was.
func (fsys *FS) defragment(ctx context.Context, n *node) {
	t := fsys.tree
	for from := int64(0); ; {
		t.mu.RLock()
		version := n.Content.rope() // anew for each run, or a busy writer would have changed them all
		t.mu.RUnlock()
		run := version.NextRun(from)
		if run == nil {
			return
		}
		_, from = run.Bounds()
		joined, err := t.join(ctx, run)
		if ctx.Err() != nil {
			return
		}
		if err == nil && fsys.change(func() error { return t.replaceRun(n, run, Content(joined)) }) != nil {
			return
		}
	}
}

// join waits only while ctx lasts, since the run may lie in a repository that does not answer.
func (t *tree) join(ctx context.Context, run content.Run) (content.Rope, error) {
	if err := ctx.Err(); err != nil {
		return content.Rope{}, err
	}
	var joined content.Rope
	done := make(chan error, 1)
	go func() {
		var err error
		joined, err = run.Join(t.keeper)
		done <- err
	}()
	select {
	case err := <-done:
		return joined, err
	case <-ctx.Done():
		return content.Rope{}, ctx.Err()
	}
}

// replaceRun puts the same bytes in place of a run, unless it has changed. That is a commit for the
// sink alone, which moves no time.
func (t *tree) replaceRun(n *node, run content.Run, joined Content) error {
	if t.sealed || n.names == nil { // it was removed, or the change that made it was taken back
		return syscall.EROFS
	}
	if !run.In(n.Content.rope()) {
		return nil
	}
	from, _ := run.Bounds()
	changed, c := Range{Off: from, Len: joined.Size()}, n.Content.Splice(from, joined)
	if err := t.account(&n.Content, &c, changed); err != nil {
		return err
	}
	n.Content = c
	t.seq++
	t.sink.Record(Commit{Seq: t.seq, Time: t.time(), Records: []Record{{Entry: n.names.entry(), Kind: KindWrite, Changed: changed}}})
	t.keeper.Committed(t.seq)
	return nil
}
