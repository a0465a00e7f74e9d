package crashsim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
)

// salvage checks the store that Salvage makes. found is what Open gave, and verified what Verify listed.
func (p *patient) salvage(h Host, found *view, verified []schema.Damage) {
	fresh, lost, err := h.Salvage()
	require.NoError(p.t, err, "%v: salvage", p)
	defer func() { require.NoError(p.t, fresh.Close()) }()
	require.NotContains(p.t, fmt.Sprint(lost), "runtime error", "%v: Salvage recovered from a panic", p)
	require.Equal(p.t, len(verified), len(lost), "%v: Verify and Salvage disagree", p)
	damage, err := fresh.Verify()
	require.NoError(p.t, err, "%v", p)
	require.Empty(p.t, damage, "%v: the salvaged store is damaged", p)
	saved := p.look(fresh)
	require.NotNil(p.t, saved, "%v: the salvaged store is refused", p)

	p.requireNoWrongBytes(saved, len(lost) > 0)
	if found != nil {
		p.requireKept("", found, found.tree, saved.tree, verified)
		for name, tree := range found.snapshots {
			p.requireKept(name, found, tree, saved.snapshots[name], verified)
		}
	}
	if !p.wide {
		p.requireMostKept(saved)
	}
}

func sameFile(a, b fstesting.Node) bool {
	return a.Mode.Type() == b.Mode.Type() && a.Size == b.Size && a.Hash == b.Hash && a.Target == b.Target
}

// requireNoWrongBytes checks each file outside lost+found. If the last writes or an up-to-date
// block are gone, it may be an earlier version of the file, but whole.
func (p *patient) requireNoWrongBytes(saved *view, reported bool) {
	versions := []*state{p.latest()}
	if p.killed || (p.stale || p.misled) && reported {
		versions = p.states
	}
	for name, node := range saved.tree {
		if !node.Mode.IsDir() && !strings.HasPrefix(name, schema.LostAndFound) {
			require.True(p.t, heldIn(versions, name, node), "%v: Salvage put %+v at %q, which held %+v", p, node, name, p.latest().tree[name])
		}
	}
	for snapshot, tree := range saved.snapshots {
		want, known := p.snapshots[snapshot]
		inexact := !known && strings.HasPrefix("/"+snapshot, schema.LostAndFound)
		var wrong []string
		for name, node := range tree {
			right := sameFile(want[name], node)
			if inexact || !known && p.stale {
				right = heldIn(p.states, name, node)
			}
			if !right {
				wrong = append(wrong, name)
			}
		}
		allowed := 0
		if inexact {
			allowed = 2 // the file at each end of a run of lost rows may have parts of two times
		}
		require.LessOrEqual(p.t, len(wrong), allowed, "%v: Salvage put wrong bytes at %q in snapshot %q", p, wrong, snapshot)
	}
}

func heldIn(states []*state, name string, node fstesting.Node) bool {
	return slices.ContainsFunc(states, func(s *state) bool { return s.tree[name].Ino != 0 && sameFile(s.tree[name], node) })
}

// requireKept checks that each path that Open serves is salvaged, and that each that fails there
// is either listed by Verify or, being out of Open's reach only, salvaged all the same.
func (p *patient) requireKept(snapshot string, found *view, served, saved fstesting.Tree, verified []schema.Damage) {
	for name, node := range served {
		_, kept := saved[name]
		if !found.unreadable[place{snapshot, name}] {
			require.True(p.t, kept && sameFile(node, saved[name]), "%v: Salvage lost %q of %q, which Open reads; it says %v", p, name, snapshot, verified)
			continue
		}
		listed := slices.ContainsFunc(verified, func(d schema.Damage) bool {
			return d.Snapshot == snapshot && (d.Path == name || d.Path == "" && snapshot != "")
		})
		require.True(p.t, listed || kept, "%v: Verify does not list %q of %q: %v", p, name, snapshot, verified)
	}
}

// requireMostKept checks that one bad block costs the files that it held, not the store.
func (p *patient) requireMostKept(saved *view) {
	missing := make(map[uint32]bool)
	for node := range maps.Values(p.latest().tree) {
		missing[node.Hash] = true
	}
	all := len(missing)
	for node := range maps.Values(saved.tree) {
		delete(missing, node.Hash)
	}
	require.Less(p.t, len(missing), all/2, "%v: of %d files, Salvage lost too many", p, all)
}
