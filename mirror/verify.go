package mirror

import (
	"context"
	"fmt"

	"github.com/vfsmirror/vfsmirror/internal/schema"
	"github.com/vfsmirror/vfsmirror/internal/storeerr"
)

// Damage is one thing that is wrong with a store.
type Damage = schema.Damage

// A Report is the result of verifying or salvaging a store.
type Report struct {
	Entries  int64    // found in the tree, the roots aside
	Bytes    int64    // of content that passed its checksum
	Damage   []Damage // what is wrong, or was lost
	Recovery string   // as in [Info]
}

// A Wreck is a store that is open for reading whatever its state, such as from
// boltstore.OpenDamaged.
type Wreck interface {
	Survey() (*schema.Survey, error)
	Faults() []error
	Info() Info
}

// VerifyStore is [Verify] for any store.
func VerifyStore(ctx context.Context, store Wreck) (*Report, error) {
	report, err := rescue(ctx, store, nil)
	if err != nil || len(report.Damage) == 0 {
		return report, err
	}
	summary := report.Damage[0].String()
	if more := len(report.Damage) - 1; more > 0 {
		summary += fmt.Sprintf(" (and %d more)", more)
	}
	return report, storeerr.Damaged("%s", summary)
}
