//go:build !js

package boltstore_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/sink"
	"github.com/vfsmirror/vfsmirror/sink/sinktest"
)

func TestConformance(t *testing.T) {
	for _, journalBlocks := range []int{0, 4} { // the default, and one that is always about to wrap
		t.Run(fmt.Sprint("journal of ", journalBlocks), func(t *testing.T) {
			t.Parallel()
			sinktest.Run(t, sinktest.Subject{Open: func(dir string, step func()) (sink.Store, error) {
				return boltstore.Open(t.Context(), filepath.Join(dir, "store"), boltstore.Hooked(func(_, _ string, do func() error) error {
					defer step()
					return do()
				}, journalBlocks))
			}})
		})
	}
}
