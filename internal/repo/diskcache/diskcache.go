// Package diskcache keeps copies of immutable objects in a directory of bounded size, which any
// number of processes share.
//
// It promises nothing: a file may be gone, cut short or wrong, so whoever reads one checks it. That
// is why nothing is flushed, and no error is returned.
package diskcache

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	suffix    = ".cached" // only files that have it are ever removed
	tallyName = "written" // grows by a byte for each block that any process adds
	blockSize = 4096
	touchAge  = time.Minute
)

// A Cache is a directory. The nil Cache holds nothing.
type Cache struct {
	dir   string
	limit int64
}

// New returns the cache in dir, which is made when it is first needed.
func New(dir string, limit int64) *Cache { return &Cache{dir: dir, limit: limit} }

// Limit is the most bytes that the cache holds.
func (c *Cache) Limit() int64 { return c.limit }

func (c *Cache) path(key string) string {
	sum := sha256.Sum256([]byte(key))
	return filepath.Join(c.dir, hex.EncodeToString(sum[:16])+suffix)
}

// open returns the file of a key with its size, or nil, and notes that it is in use.
func (c *Cache) open(key string) (*os.File, int64) {
	if c == nil {
		return nil, 0
	}
	file, err := os.Open(c.path(key))
	if err != nil {
		return nil, 0
	}
	info, err := file.Stat()
	if err != nil {
		return file, 0
	}
	if time.Since(info.ModTime()) > touchAge {
		_ = os.Chtimes(file.Name(), time.Time{}, time.Now())
	}
	return file, info.Size()
}

// ReadAt fills p from an offset of an object, and reports whether it could.
func (c *Cache) ReadAt(key string, p []byte, off int64) bool {
	file, _ := c.open(key)
	if file == nil {
		return false
	}
	defer file.Close()
	_, err := file.ReadAt(p, off)
	return err == nil
}

// Get returns an object, or nil.
func (c *Cache) Get(key string) []byte {
	file, size := c.open(key)
	if file == nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, size)
	n, _ := io.ReadFull(file, data)
	return data[:n]
}

// Has reports whether the cache seems to hold an object.
func (c *Cache) Has(key string) bool {
	if c == nil {
		return false
	}
	_, err := os.Stat(c.path(key))
	return err == nil
}

// Remove forgets an object.
func (c *Cache) Remove(key string) {
	if c != nil {
		_ = os.Remove(c.path(key))
	}
}

// Put keeps an object, and reports whether it could.
func (c *Cache) Put(key string, data []byte) bool {
	if c == nil || int64(len(data)) > c.limit/2 || os.MkdirAll(c.dir, 0o700) != nil {
		return false
	}
	c.makeRoom(int64(len(data)))
	temporary := filepath.Join(c.dir, rand.Text()+suffix)
	err := os.WriteFile(temporary, data, 0o600)
	if err == nil {
		err = os.Rename(temporary, c.path(key))
	}
	if err != nil {
		_ = os.Remove(temporary)
	}
	return err == nil
}

func blocks(size int64) int64 { return (size + blockSize - 1) / blockSize }

// makeRoom empties an eighth of the cache each time that so much has been written.
func (c *Cache) makeRoom(size int64) {
	tally, err := os.OpenFile(filepath.Join(c.dir, tallyName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return
	}
	defer tally.Close()
	_, _ = tally.Write(make([]byte, blocks(size)))
	info, err := tally.Stat()
	if err == nil && info.Size()*blockSize <= c.limit/8 {
		return
	}
	_ = os.Truncate(tally.Name(), 0)
	c.trim(c.limit - c.limit/8 - blocks(size)*blockSize)
}

// trim keeps the files that were used last, as far as they fit in room.
func (c *Cache) trim(room int64) {
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.HasSuffix(info.Name(), suffix) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		room -= blocks(file.Size()) * blockSize
		if room < 0 {
			_ = os.Remove(filepath.Join(c.dir, file.Name()))
		}
	}
}
