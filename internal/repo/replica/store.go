//go:build !js

package replica

import (
	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// linked is a loaded store as a [repository.Store].
type linked struct {
	*boltstore.Store
	conn *Connection
}

func (s linked) link() link {
	l, _ := decodeLink(s.Link()) // loading has checked it
	return l
}

func (s linked) State() repository.State           { return s.link().state }
func (s linked) Template() *repository.TemplateRef { return s.link().template }

func (s linked) SetState(state repository.State) error {
	l := s.link()
	l.state = state
	return s.SetLink(l.encode())
}

func (s linked) Diverged() (bool, error) {
	if !s.Unsent() {
		return false, nil
	}
	out, err := s.Store.Outgoing(false)
	if err != nil {
		return false, err
	}
	defer out.Close()
	const header = 1 // a row that is always among them
	return out.Whole || len(out.Rows) > header+len(out.Rows.Under([]byte{layer.ChunkPrefix})), nil
}

func (s linked) Outgoing(all bool) (repository.Outgoing, error) {
	out, err := s.Store.Outgoing(all)
	return outgoing{out, s}, err
}

type outgoing struct {
	*schema.Outgoing
	store linked
}

func (o outgoing) Rows() (layer.Layer, bool) { return o.Outgoing.Rows, o.Whole }
func (o outgoing) Extents() []uint64         { return o.Outgoing.Extents }

func (o outgoing) Sent(chunks layer.Layer, state repository.State) error {
	l := o.store.link()
	renamed := l.state.Name != state.Name
	l.state = state
	var from schema.Chunks // nil keeps the reader
	if renamed {
		from = o.store.conn.chunks(l)
	}
	return o.Outgoing.Sent(chunks, l.encode(), from)
}
