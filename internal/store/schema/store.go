package schema

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/internal/store/journal"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// defaultJournalBlocks makes one flush in 255 a checkpoint: under 1%, and never a long one.
const defaultJournalBlocks = 256

// Options configure a store.
type Options struct {
	ReadOnly bool
	// Journal is where small writes go. With none, each write is a transaction of the KV.
	Journal       JournalFile
	JournalBlocks int
	// Codec compresses extents. With none, they are stored as they are.
	Codec Codec
	// Recovery is what the KV found wrong, and got over, when it was opened.
	Recovery string
}

// Info describes a store.
type Info struct {
	ID         string   // random, and the same for the store's whole life
	Format     int      // the version of its format
	Generation uint64   // grows with each write
	Roots      []string // the durable subtrees, sorted; none in a new store
	StoreBytes int64    // its size on disk, without a journal
	Recovery   string   // what opening it had to recover from; empty after a clean close
}

// Store keeps a tree in a KV. It implements sink.Store.
//
// The durable state is the KV's rows with the journal's frames after the header's generation laid
// over them; pending is those frames as one batch. A small write is one more frame. Any other is
// a checkpoint: it folds pending and the new batch into the rows in one transaction, under a
// generation past every frame that was ever begun, and the journal starts over.
//
// Memory follows the rows only once a transaction is known to have happened. After a failure that
// is not known, so no frame is written until a checkpoint has succeeded.
type Store struct {
	kv         KV
	opts       Options
	backing    *memvfs.Backing
	info       atomic.Pointer[Info]
	infoSerial atomic.Uint64 // the generation, for Info

	mu         sync.Mutex
	writable   bool
	header     header // as last committed
	generation uint64 // the last one that was used
	journal    *journal.Journal
	journalOK  bool // a checkpoint has succeeded, and nothing has failed since
	pending    *batch.Batch
	frame      encoder
	unsure     *txn // failed, and may have happened all the same

	extents     extentTable
	unused      map[*memvfs.Block]uint64 // extents with no reference, and the commit by which they had none
	doomed      []uint64                 // released extents that are not yet deleted
	stuck       stuck
	nextExtent  uint64
	catalog     catalog
	catalogRead bool
	mustSweep   bool // a crash may have left extents that no map knows
}

// New returns a store over kv, which it will close. Load must be called next.
func New(kv KV, opts Options) *Store {
	opts.JournalBlocks = cmp.Or(opts.JournalBlocks, defaultJournalBlocks)
	s := &Store{kv: kv, opts: opts, pending: batch.New(), unused: make(map[*memvfs.Block]uint64)}
	s.publishInfo()
	return s
}

func (s *Store) recovered(what string) {
	if s.opts.Recovery != "" {
		s.opts.Recovery += "; "
	}
	s.opts.Recovery += what
}

// publishInfo lets Info answer while a write holds mu.
func (s *Store) publishInfo() {
	s.infoSerial.Store(s.generation)
	s.info.Store(&Info{ID: s.header.id, Format: Format, Roots: slices.Sorted(maps.Keys(s.header.roots)), Recovery: s.opts.Recovery})
}

// Info describes the store.
func (s *Store) Info() Info {
	info := *s.info.Load()
	info.Roots, info.Generation, info.StoreBytes = slices.Clone(info.Roots), s.infoSerial.Load(), s.kv.Size()
	return info
}

// Claim is [memvfs.Backing.Claim].
func (s *Store) Claim(c memvfs.Content) (memvfs.Content, error) { return s.backing.Claim(c) }

// Write returns nil once b is on the device.
func (s *Store) Write(b *batch.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writable {
		return syscall.EROFS
	}
	if s.tryJournal(b) {
		return nil
	}
	return s.checkpoint(b)
}

// tryJournal writes b as a frame, if it can. Whatever stops it, a checkpoint is the remedy.
func (s *Store) tryJournal(b *batch.Batch) bool {
	limit := s.opts.JournalBlocks * journal.BlockSize / 4
	if !s.journalOK || s.opts.Journal == nil || b.Bytes > 4*int64(limit) {
		return false
	}
	s.frame = s.frame[:0]
	if !encodeFrame(&s.frame, b, limit) {
		return false
	}
	if s.journal == nil && s.startJournal() != nil || len(s.frame) > s.journal.Room() {
		return false
	}
	s.generation++
	if s.journal.Append(s.generation, s.frame) != nil {
		return false
	}
	s.pending.Merge(b)
	s.infoSerial.Store(s.generation)
	return true
}

func (s *Store) startJournal() (err error) {
	if s.header.journal != "" { // an earlier attempt got half way, and the file must outlive its name
		if err := s.nameJournal(""); err != nil {
			return err
		}
	}
	named := header{id: s.header.id, journal: newID()}
	var j *journal.Journal
	err = s.opts.Journal.Create(func(file journal.File) (err error) {
		j, err = journal.Create(file, named.journalID(), s.opts.JournalBlocks)
		return err
	})
	if err != nil {
		return errors.Join(err, s.opts.Journal.Remove())
	}
	if err := s.nameJournal(named.journal); err != nil {
		return errors.Join(err, j.Close())
	}
	s.journal = j
	return nil
}

func (s *Store) nameJournal(salt string) error {
	return s.updateTwice(func(h *header) { h.journal = salt })
}

// updateTwice changes the header in two transactions. A KV that falls back on its last state but
// one when the last is damaged then still has the change.
func (s *Store) updateTwice(change func(*header)) error {
	for range 2 {
		err := s.update(Free, func(tx *txn) error {
			change(&tx.header)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Close calls Finish, and lets go of the store even if that fails.
func (s *Store) Close() error {
	err := s.Finish()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.backing != nil {
		s.backing.Close()
	}
	s.extents, s.unused, s.pending = nil, nil, batch.New()
	return errors.Join(err, s.closeJournal(), s.kv.Close())
}

// Finish ends all writing. It folds the journal in and removes it, so that the KV alone is the
// store, and deletes the content that only frozen copies and open files still used.
func (s *Store) Finish() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writable {
		return nil
	}
	s.writable = false
	if err := s.resolve(); err != nil || !s.header.open {
		return err
	}
	if s.pending.ChangesTree() || s.mustSweep {
		if err := s.checkpoint(batch.New()); err != nil {
			return err
		}
	}
	if err := s.forgetHeld(); err != nil {
		return err
	}
	for block := range s.unused {
		s.doom(block)
	}
	if err := s.deleteDoomed(); err != nil {
		return err
	}
	if err := s.updateTwice(func(h *header) { h.journal, h.open = "", false }); err != nil {
		return err
	}
	if err := s.closeJournal(); err != nil || s.opts.Journal == nil {
		return err
	}
	return s.opts.Journal.Remove()
}

func (s *Store) closeJournal() error {
	if s.journal == nil {
		return nil
	}
	defer func() { s.journal = nil }()
	return s.journal.Close()
}
