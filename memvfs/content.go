package memvfs

import (
	"io"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

// Content is the bytes of a file at one moment. It is immutable and cheap to copy: versions of a
// file share what did not change, and a hole takes no space. The zero value is empty.
//
// Content may live in a store. What a [Record] carries stays readable until the subscriber
// returns, and what [FS.Lookup] and [FS.List] return while an earlier [FS.Pin] is held. After that,
// a read gives either the right bytes or ESTALE.
type Content content.Rope

// NewContent returns a copy of data.
func NewContent(data []byte) Content { return Content(content.New(data, nil)) }

func (c Content) rope() content.Rope { return content.Rope(c) }

// Size is the length in bytes, holes included.
func (c Content) Size() int64 { return content.Rope(c).Size() }

// Allocated is the number of bytes that are not in holes.
func (c Content) Allocated() int64 { return content.Rope(c).Allocated() }

// Resize returns c cut to size, or extended to it by a hole.
func (c Content) Resize(size int64) Content { return Content(c.rope().Resize(size)) }

// Splice returns c with part, holes included, written over it at off. No bytes are copied.
func (c Content) Splice(off int64, part Content) Content {
	return Content(c.rope().Splice(off, part.rope()))
}

// ReadAt implements [io.ReaderAt].
func (c Content) ReadAt(buf []byte, off int64) (int, error) { return c.rope().ReadAt(buf, off) }

// Bytes returns a copy of all the content, or EFBIG past [MaxReadFileSize].
func (c Content) Bytes() ([]byte, error) { return c.rope().Bytes() }

// WriteTo implements [io.WriterTo].
func (c Content) WriteTo(w io.Writer) (int64, error) { return c.rope().WriteTo(w) }

// A Cache bounds the memory taken by content that can be read again from a store. Any number of
// trees may share one.
type Cache content.Cache

// NewCache returns a cache that keeps at most limit bytes.
func NewCache(limit int64) *Cache { return (*Cache)(content.NewCache(limit)) }

// Used is the number of bytes in the cache.
func (c *Cache) Used() int64 { return (*content.Cache)(c).Used() }

// Pin keeps content readable until unpin is called: all that the tree holds now, and all that
// [FS.Lookup] and [FS.List] return meanwhile. The store goes on reusing the space of the rest.
func (fsys *FS) Pin() (unpin func()) { return fsys.tree.keeper.Pin().Release }
