//go:build linux

package dirstore_test

import (
	"testing"

	"github.com/vfsmirror/vfsmirror/internal/host/dirstore"
	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/sink"
	"github.com/vfsmirror/vfsmirror/sink/sinktest"
)

func conform(t *testing.T) {
	sinktest.Run(t, sinktest.Subject{
		Open: func(dir string, _ func()) (sink.Store, error) {
			return dirstore.Open(t.Context(), dir, &dirstore.Options{LockWait: -1, Policy: reconcile.Policy{TrashBytes: 1 << 20, ExactModes: true}})
		},
		Lacks: sinktest.StableInodes | sinktest.Ctimes | sinktest.Roots | sinktest.Notes | sinktest.LazyContent |
			sinktest.AtomicBatches | sinktest.AnyMetadata,
	})
}

func TestConformance(t *testing.T) { conform(t) }

func TestConformanceAsAUser(t *testing.T) { hosttest.AsUser(t, func() { conform(t) }) }
