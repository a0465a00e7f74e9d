package live

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/watch"
)

// A connection carries one call. Each side writes a greeting line and then messages in
// encoding/gob, which keeps names that are not UTF-8. The owner always has the last word, Done.
// A client cancels by closing its side. The blocks that Sizes announces follow it raw, since gob
// would copy them twice and allocate for each message.
//
//	call    client, after its Request       owner, before Done
//	info                                    Info
//	edit                                    Refused
//	list    Want ...                        Entries ..., End; then Sizes or Failed for each Want
//	put     Data ..., End
//	apply   (Data | Change) ..., End
//	record-import
//	watch                                   Event ...
//	follow                                  Chunk ...
//	run     Data, End or Failed per Want    (Data | Stderr | Want) ...
//	snapshot, snapshots                     Snapshots
//	delete-snapshot                         an empty message
//	diff                                    Differences
//	restore                                 Restored
//	patch                                   Data ...
const (
	greetingFormat = "vfsmirror-live %d\n"
	version        = 1
	// greetingLimit is how long a peer that has connected may take to speak.
	greetingLimit = 5 * time.Second
	// dialLimit is the same for the first contact, so that a suspended owner is named within a second.
	dialLimit = 750 * time.Millisecond
)

type request struct {
	Call, Name string
	Query      Query
	Edits      []Edit
	Perm       fs.FileMode
	Put        *PutOptions
	Watch      *watch.Options
	From       watch.Position
	Args       []string
	To         string // the snapshot that Name is compared with
	Selection  *mirror.Selection
	Restore    *mirror.RestoreOptions
	State      []byte // of a directory that was imported
}

type message struct {
	Request *request
	Info    *Info
	Refused []*wireError
	Entries []wireEntry
	Change  *wireChange
	Event   *Event
	Chunk   *Chunk
	Data    []byte
	Sizes   []int32 // of the block that was wanted, and of some after it
	Stderr  []byte
	Want    uint64 // a block of a listing, or so many bytes of stdin
	End     bool
	Failed  *wireError
	Done    bool
	Status  int

	Snapshots   []mirror.Snapshot
	Differences []Difference
	Restored    *Restored
}

var errProtocol = errors.New("malformed message from the peer")

// A conn is one end of a call. Any goroutine may send; one at a time may receive.
type conn struct {
	*net.UnixConn
	in      *bufio.Reader // which gob does not read ahead of
	decoder *gob.Decoder

	mu      sync.Mutex
	out     *bufio.Writer
	encoder *gob.Encoder
}

// greet exchanges versions.
func greet(raw *net.UnixConn) (*conn, error) {
	in, out := bufio.NewReaderSize(raw, 32<<10), bufio.NewWriterSize(raw, 32<<10)
	if _, err := fmt.Fprintf(raw, greetingFormat, version); err != nil {
		return nil, err
	}
	line, err := in.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	var theirs int
	if _, err := fmt.Sscanf(string(line), greetingFormat, &theirs); err != nil {
		return nil, errProtocol
	}
	if theirs != version {
		return nil, fmt.Errorf("%w: it has %d and this program %d", ErrVersion, theirs, version)
	}
	return &conn{UnixConn: raw, in: in, out: out, encoder: gob.NewEncoder(out), decoder: gob.NewDecoder(in)}, nil
}

// queue is send for a message that can wait for the next.
func (c *conn) queue(m message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.encoder.Encode(&m)
}

func (c *conn) send(m message) error { return c.sendWith(m, nil) }

// sendWith sends raw bytes after the message.
func (c *conn) sendWith(m message, raw []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.encoder.Encode(&m); err != nil {
		return err
	}
	_, _ = c.out.Write(raw) // Flush returns the error
	return c.out.Flush()
}

// wireContent is content whose bytes travel apart from it, in numbered blocks.
type wireContent struct {
	Size   int64
	Blocks []wireBlock
}

type wireBlock struct {
	ID  uint64 // from 1
	Off int64
	Len int32
}

// assemble puts the content together from its blocks.
func (w wireContent) assemble(block func(wireBlock) memvfs.Content) (c memvfs.Content, _ error) {
	if w.Size < 0 {
		return c, errProtocol
	}
	for _, b := range w.Blocks {
		if b.Len <= 0 || b.Len > content.BlockSize || b.Off < c.Size() || b.Off > w.Size-int64(b.Len) {
			return c, errProtocol
		}
		part := block(b)
		if part.Size() != int64(b.Len) {
			return c, errProtocol
		}
		c = c.Splice(b.Off, part)
	}
	return c.Resize(w.Size), nil
}

// alone is the content that holds just the bytes of p.
func alone(p content.Piece) memvfs.Content {
	p.Off = 0
	return memvfs.Content(content.Rope{}.WithPiece(p))
}

type wireEntry struct {
	Path, Target string
	Parent, Ino  uint64
	Mode         fs.FileMode
	Links        uint32
	Mtime, Ctime int64
	Content      wireContent
	Allocated    int64 // in place of the blocks of Content, for a query with NoContent
}

type wireChange struct {
	Op           memvfs.Op
	Path, Target string
	Meta         memvfs.Meta
	Content      wireContent
}
