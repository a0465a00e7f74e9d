package live

import "github.com/vfsmirror/vfsmirror/internal/protocol"

// What calls hold in memory, roughly.
const (
	entryCost     = 256       // for each entry of a listing
	jsonEntryCost = 768       // and for its JSON
	freeCost      = 256 << 10 // a call that holds less is not charged
)

// charge asks [Options.Charge] for memory.
func (l *local) charge(bytes int64) (uncharge func(), _ error) {
	if l.opts.Charge == nil || bytes < freeCost {
		return func() {}, nil
	}
	uncharge = func() { _ = l.opts.Charge(-bytes) } // only growth is refused
	if err := l.opts.Charge(bytes); err != nil {
		uncharge()
		return nil, protocol.Errorf(ErrNotServing, "%v", err)
	}
	return uncharge, nil
}

// conceal passes an error, which may be nil, through [Options.Conceal].
func (l *local) conceal(err error) error {
	if l.opts.Conceal == nil || err == nil {
		return err
	}
	return l.opts.Conceal(err)
}
