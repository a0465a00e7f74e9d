// Package sinktest is the conformance suite for implementations of [sink.Store].
//
//	func TestConformance(t *testing.T) {
//		sinktest.Run(t, sinktest.Subject{
//			Open:  func(dir string, _ func()) (sink.Store, error) { return mystore.Open(dir) },
//			Lacks: sinktest.Notes | sinktest.AtomicBatches,
//		})
//	}
package sinktest

import (
	"slices"
	"testing"

	"github.com/vfsmirror/vfsmirror/sink"
)

// A Feature is a promise that a store may leave out.
type Feature uint

// The features.
const (
	// StableInodes: inode numbers survive a reopen, and are never used twice.
	StableInodes Feature = 1 << iota
	// Ctimes: change times survive a reopen.
	Ctimes
	// Roots: the store keeps other subtrees than "/", and remembers which.
	Roots
	// Notes: the store is a [sink.NoteKeeper].
	Notes
	// LazyContent: the store reads content on first use. Only those that come with vfsmirror can.
	LazyContent
	// AtomicBatches: a kill leaves all of a batch or none. The store must be regular files
	// directly in its directory, which the suite copies.
	AtomicBatches
	// AnyMetadata: every mode and time is kept, even those that a host refuses or that lock the owner out.
	AnyMetadata
	// Holes: a hole of many gigabytes takes no space.
	Holes
	// Lock: a store that is open cannot be opened again.
	Lock
)

// A Subject is a kind of store.
type Subject struct {
	// Open opens the store that lies in dir, and creates it if dir is empty. A store with
	// AtomicBatches calls step after each call that changes its files; others may ignore it.
	Open func(dir string, step func()) (sink.Store, error)
	// Lacks names the promises that the store does not make.
	Lacks Feature
}

func (s Subject) has(f Feature) bool { return s.Lacks&f == 0 }

type scenario struct {
	name  string
	needs Feature
	run   func(*testing.T, *session)
}

// Run tests the store in subtests. Each starts on a new store, and ends by checking that the store
// equals memory after a reopen.
func Run(t *testing.T, subject Subject) {
	for _, c := range slices.Concat(posixScenarios, durabilityScenarios, featureScenarios) {
		if !subject.has(c.needs) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			s := newSession(t, subject, t.TempDir())
			c.run(t, s)
			s.reopen()
		})
	}
}
