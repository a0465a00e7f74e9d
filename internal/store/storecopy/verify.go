package storecopy

import (
	"context"
	"fmt"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A Report is the result of verifying or salvaging a store.
type Report struct {
	Entries  int64           // found in the tree, the roots aside
	Bytes    int64           // of content that passed its checksum
	Damage   []schema.Damage // what is wrong, or was lost
	Recovery string          // as in [sink.Info]
}

// A DamagedStore is a store that is open for reading whatever its state, such as from
// boltstore.OpenDamaged.
type DamagedStore interface {
	Survey() (*schema.Survey, error)
	Faults() []error
	Info() sink.Info
}

// Verify reads all of a store. If it finds damage, it returns the report together with an error.
func Verify(ctx context.Context, store DamagedStore) (*Report, error) {
	report, err := rescue(ctx, store, nil)
	if err != nil || len(report.Damage) == 0 {
		return report, err
	}
	summary := report.Damage[0].String()
	if more := len(report.Damage) - 1; more > 0 {
		summary += fmt.Sprintf(" (and %d more)", more)
	}
	return report, sink.Damaged("%s", summary)
}
