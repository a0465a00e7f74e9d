package schema

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/internal/store/journal"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// defaultJournalBlocks makes one flush in 255 a checkpoint: under 1%, and never a long one.
const defaultJournalBlocks = 256

// A browser's store has no journal and no template. These keep their code out of its download.
const (
	hasJournals  = runtime.GOOS != "js"
	hasTemplates = runtime.GOOS != "js"
)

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
	keeper     *content.Keeper
	connect    func(Link) (Remote, error)
	template   *Template // nil unless it is a clone
	chunks     atomic.Pointer[Chunks]
	published  atomic.Pointer[published]
	unsent     atomic.Bool   // in the rows or in pending; one flag, so that no change slips between them
	infoSerial atomic.Uint64 // the generation, for Info

	mu         sync.Mutex
	loaded     bool // and not closed
	writable   bool
	header     header // as last committed
	generation uint64 // the last one that was used
	journal    *journal.Journal
	journalOK  bool // a checkpoint has succeeded, and nothing has failed since
	pending    *batch.Batch
	written    uint64 // the last commit that is on the device
	frame      encoder
	unsure     *txn // failed, and may have happened all the same

	garbage     []uint64 // extents that the keeper gave up, and that are not yet deleted
	nextExtent  uint64
	catalog     catalog
	catalogRead bool
	mustSweep   bool                         // a crash may have left extents that the keeper does not know
	prints      map[layer.Fingerprint]uint64 // extents by their fingerprints; nil until it is needed
	parents     parentIndex                  // of the rows; nil until it is needed
	sending     *Outgoing
}

// published is what can be asked while a write holds mu.
type published struct {
	info sink.Info
	link Link
}

// New returns a store over kv, which it will close. Load must be called next.
func New(kv KV, opts Options) *Store {
	opts.JournalBlocks = cmp.Or(opts.JournalBlocks, defaultJournalBlocks)
	s := &Store{kv: kv, opts: opts, pending: batch.New()}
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
	h := &s.header
	s.published.Store(&published{
		info: sink.Info{ID: h.id, Format: int(h.format), Roots: slices.Sorted(maps.Keys(h.roots)), Recovery: s.opts.Recovery},
		link: h.link,
	})
	s.unsent.Store(h.unsent || h.sentIno == 0 || s.pending.ChangesTree())
}

// Info describes the store.
func (s *Store) Info() sink.Info {
	info := s.published.Load().info
	info.Roots = slices.Clone(info.Roots)
	info.Generation = s.infoSerial.Load()
	info.StoreBytes = s.kv.Size()
	return info
}

// Write returns nil once b is on the device.
func (s *Store) Write(b *sink.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writable {
		return syscall.EROFS
	}
	if !hasJournals || !s.tryJournal(b) {
		if err := s.checkpoint(b); err != nil {
			return err
		}
	}
	s.written = b.Seq
	return nil
}

// tryJournal writes b as a frame, if it can. Whatever stops it, a checkpoint is the remedy.
func (s *Store) tryJournal(b *sink.Batch) bool {
	limit := s.opts.JournalBlocks * journal.BlockSize / 4
	if !s.journalOK || s.opts.Journal == nil || b.Bytes > 4*int64(limit) {
		return false
	}
	s.frame = s.frame[:0]
	if !encodeFrame(&s.frame, b, limit) {
		return false
	}
	if s.journal == nil {
		if err := s.startJournal(); err != nil {
			return false
		}
	}
	if len(s.frame) > s.journal.Room() {
		return false
	}
	s.generation++
	if err := s.journal.Append(s.generation, s.frame); err != nil {
		return false
	}
	s.pending.Merge(b)
	s.unsent.Store(true)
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

// Paused runs work on the KV while nothing is written. First it deletes the content that it may,
// if it can.
func (s *Store) Paused(work func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.loaded {
		return fs.ErrClosed
	}
	if s.writable && s.foldJournal() == nil {
		_ = s.reclaim(s.written) // the next write tries again, and reports it
	}
	if err := s.resolve(); err != nil {
		return err
	}
	return work()
}

// Remote returns what the link of a store that is paused has led to.
func (s *Store) Remote(Link) (Remote, error) { return Remote{s.template, s.remoteChunks()}, nil }

// Close calls Finish, and lets go of the store even if that fails.
func (s *Store) Close() error {
	err := s.Finish()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keeper != nil {
		s.keeper.Close()
	}
	s.loaded, s.pending = false, batch.New()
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
		if err := s.checkpoint(new(sink.Batch)); err != nil {
			return err
		}
	}
	if s.sending != nil {
		s.sending = nil
		s.tellKeeper()
	}
	s.keeper.Finish()
	if err := s.reclaim(0); err != nil {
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
