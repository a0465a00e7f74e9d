package repository

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// historyKey is a row that lists every write that made the tree. The other rows follow from it.
const historyKey = "history"

var errDisk = errors.New("the disk fails")

// A modelStore is the least that can be pushed. A write replaces one of a few files, each one extent.
type modelStore struct {
	repo     *Repository
	rows     map[string][]byte
	changed  map[string]bool
	local    map[uint64][]byte // the extents that were written here
	state    State
	template *TemplateRef
	tenures  []string    // the commit that gave it the session, and those that it has tried to write
	fails    func() bool // whether the disk does, now
}

func newModelStore(r *Repository, rows layer.Layer, state State) *modelStore {
	s := &modelStore{
		repo: r, rows: make(map[string][]byte), changed: make(map[string]bool), local: make(map[uint64][]byte),
		state: state, template: state.Head.Template, tenures: []string{state.Head.Commit}, fails: func() bool { return false },
	}
	for _, row := range rows {
		s.rows[string(row.Key)] = row.Value
	}
	return s
}

// copy is what cp makes of the store's file.
func (s *modelStore) copy() *modelStore {
	c := *s
	c.rows, c.changed, c.local = maps.Clone(s.rows), maps.Clone(s.changed), maps.Clone(s.local)
	return &c
}

func (s *modelStore) history() string { return string(s.rows[historyKey]) }

func (s *modelStore) set(key string, value []byte) {
	s.changed[key], s.rows[key] = true, value
	if value == nil {
		delete(s.rows, key)
	}
}

// The nth write of a history is extent n. Its first letter names its file, and a capital one deletes.
func fileOf(write string) string    { return "file " + strings.ToLower(write[:1]) }
func contentOf(write string) []byte { return []byte(strings.Repeat(write, 20)) }

// padding makes some layers large enough to stay apart.
func padding(write string) []byte {
	if write[0] == 'a' {
		return []byte(write + strings.Repeat(" ", tinyLayer))
	}
	return []byte(write)
}

// files returns the extent of each file after a history.
func files(writes []string) map[string]uint64 {
	extents := make(map[string]uint64)
	for i, write := range writes {
		extents[fileOf(write)] = uint64(i + 1)
		if write[0] < 'a' {
			delete(extents, fileOf(write))
		}
	}
	return extents
}

func (s *modelStore) write(write string) {
	writes := strings.Fields(s.history())
	if old, ok := files(writes)[fileOf(write)]; ok {
		s.set(string(layer.ChunkKey(old)), nil)
		s.set(fileOf(write), nil)
		delete(s.local, old)
	}
	s.set(historyKey, []byte(s.history()+write+" "))
	if write[0] >= 'a' {
		s.set(fileOf(write), padding(write))
		s.local[uint64(len(writes)+1)] = contentOf(write)
	}
}

func (s *modelStore) State() State            { return s.state }
func (s *modelStore) Template() *TemplateRef  { return s.template }
func (s *modelStore) Unsent() bool            { return len(s.changed) > 0 }
func (s *modelStore) Diverged() (bool, error) { return s.Unsent(), nil }

// commit may fail before or after it has taken effect.
func (s *modelStore) commit(change func()) error {
	if s.fails() {
		return errDisk
	}
	change()
	if s.fails() {
		return errDisk
	}
	return nil
}

func (s *modelStore) SetState(state State) error {
	return s.commit(func() {
		if len(state.Pending) > 0 {
			s.tenures = append(slices.Clip(s.tenures), state.Pending[len(state.Pending)-1])
		}
		s.state = state
	})
}

func (s *modelStore) layer(keys iter.Seq[string]) layer.Layer {
	var rows []layer.Row
	for key := range keys {
		rows = append(rows, layer.Row{Key: []byte(key), Value: s.rows[key]})
	}
	return layer.Sorted(rows)
}

func (s *modelStore) Outgoing(all bool) (Outgoing, error) {
	return &modelOutgoing{modelStore: s, whole: all}, nil
}

type modelOutgoing struct {
	*modelStore
	whole  bool
	resent []uint64
}

func (o *modelOutgoing) Rows() (layer.Layer, bool) {
	if o.whole {
		return slices.DeleteFunc(o.layer(maps.Keys(o.rows)), func(r layer.Row) bool { return r.Key[0] == layer.ChunkPrefix }), true
	}
	return o.layer(maps.Keys(o.changed)), false
}

func (o *modelOutgoing) Extents() []uint64 {
	all := slices.Sorted(maps.Values(files(strings.Fields(o.history()))))
	return slices.DeleteFunc(all, func(id uint64) bool {
		return o.rows[string(layer.ChunkKey(id))] != nil && !o.whole && !slices.Contains(o.resent, id)
	})
}

func (o *modelOutgoing) Chunks() (layer.Layer, error) {
	return o.layer(maps.Keys(o.rows)).Under([]byte{layer.ChunkPrefix}), nil
}

func (o *modelOutgoing) AppendExtent(dst []byte, id uint64) ([]byte, error) {
	if data, ok := o.local[id]; ok {
		return append(dst, data...), nil
	}
	return o.repo.Packs(o.state.Name).AppendChunk(context.Background(), dst, layer.DecodeChunk(o.rows[string(layer.ChunkKey(id))]))
}

func (o *modelOutgoing) Sent(chunks layer.Layer, state State) error {
	return o.commit(func() {
		for _, row := range chunks {
			o.rows[string(row.Key)] = row.Value
		}
		o.state = state
		clear(o.changed)
	})
}

func (o *modelOutgoing) Resend(ids []uint64) { o.resent = ids }
func (*modelOutgoing) Close()                {}
