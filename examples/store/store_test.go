package main

import (
	"path/filepath"
	"testing"

	"github.com/vfsmirror/vfsmirror/sink"
	"github.com/vfsmirror/vfsmirror/sink/sinktest"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, sinktest.Subject{
		Open: func(dir string, _ func()) (sink.Store, error) {
			return newFileStore(filepath.Join(dir, "tree.gob")), nil
		},
		Lacks: sinktest.Notes | sinktest.LazyContent | sinktest.AtomicBatches | sinktest.Holes | sinktest.Lock,
	})
}
