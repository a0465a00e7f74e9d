//go:build js

package main

import (
	"context"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
)

// ledgerNote is where src/tabs/ledger.ts keeps its record of the calls that were applied.
const ledgerNote = "web/ledger"

func init() {
	methods["readLedger"] = func(js.Value) (any, error) {
		notes, err := writeback.Of(current.fsys).Notes(context.Background(), ledgerNote)
		return string(notes[ledgerNote]), err
	}
	// The text becomes durable no earlier than the commits before it, and no later than those after it.
	methods["writeLedger"] = func(text js.Value) (any, error) {
		writeback.Of(current.fsys).SetNotes(map[string][]byte{ledgerNote: []byte(text.String())})
		return nil, nil
	}
}
