//go:build !js

// Package dirbucket keeps a bucket in a directory, one file an object.
//
// An object is written in .tmp, flushed, and renamed into place. A conditional write compares and
// renames under a lock in .locks, which ends with its process.
package dirbucket

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/filelock"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
	"github.com/vfsmirror/vfsmirror/sink"
)

const (
	temporaryDir = ".tmp"
	lockDir      = ".locks"

	lockWait     = 5 * time.Second
	abandonedAge = 24 * time.Hour // of a temporary file whose writer must have died
)

// A Bucket is a directory. It implements [bucket.Bucket].
type Bucket struct {
	root  string
	sweep sync.Once
}

// New returns the bucket in root. Only [Create] makes that, so that nothing is written to the old place
// of a repository that has moved.
func New(root string) *Bucket { return &Bucket{root: filepath.Clean(root)} }

// Create makes the directory of a bucket, and those above it, if they are missing. Only its owner
// may enter it; what lies in it follows the umask, so one chmod shares it.
func Create(root string) error { return makeDir(root, "", 0o700) }

// makeDir durably makes dir and the directories above it, but not top.
func makeDir(dir, top string, perm fs.FileMode) error {
	if dir == top {
		return &fs.PathError{Op: "open", Path: dir, Err: fs.ErrNotExist}
	}
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, perm)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		err = makeDir(parent, top, 0o777)
		if err == nil {
			err = os.Mkdir(dir, perm)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return syncDir(parent)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // it cannot, and NTFS logs them
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (b *Bucket) path(key string) (string, error) {
	local, err := filepath.Localize(key)
	if err != nil {
		return "", fmt.Errorf("%q cannot be the name of a file here: %w", key, err)
	}
	return filepath.Join(b.root, local), nil
}

func (b *Bucket) open(ctx context.Context, key string) (*os.File, error) {
	path, err := b.path(key)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	return file, mayPass(err)
}

// mayPass marks the errors that Windows gives while another process has a file open, or replaces it.
func mayPass(err error) error {
	if runtime.GOOS != "windows" || err == nil || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("%w: %w", bucket.ErrUnavailable, err)
}

func tagOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// Get implements [bucket.Bucket].
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, string, error) {
	file, err := b.open(ctx, key)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, bucket.MaxGet+1))
	if err != nil {
		return nil, "", err
	}
	if len(data) > bucket.MaxGet {
		return nil, "", fmt.Errorf("%s is too large", file.Name())
	}
	return data, tagOf(data), nil
}

// ReadAt implements [bucket.Bucket].
func (b *Bucket) ReadAt(ctx context.Context, key string, p []byte, off int64) (int, error) {
	file, err := b.open(ctx, key)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(p, off)
}

// Put implements [bucket.Bucket].
func (b *Bucket) Put(ctx context.Context, key string, data []byte, when bucket.Condition) (string, error) {
	path, err := b.path(key)
	if err != nil {
		return "", err
	}
	if err := b.check(ctx, key, when); err != nil { // spares a write that is sure to fail
		return "", err
	}
	b.sweep.Do(b.removeAbandoned)
	temporary := filepath.Join(b.root, temporaryDir, rand.Text())
	if err := b.write(temporary, data); err != nil {
		_ = os.Remove(temporary)
		return "", err
	}
	if err := b.place(ctx, temporary, key, path, when); err != nil {
		_ = os.Remove(temporary)
		return "", err
	}
	return tagOf(data), syncDir(filepath.Dir(path))
}

// create opens a file for writing, and makes it and its directory if they are missing.
func (b *Bucket) create(path string) (*os.File, error) {
	if err := makeDir(filepath.Dir(path), b.root, 0o777); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
}

func (b *Bucket) write(path string, data []byte) error {
	file, err := b.create(path)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (b *Bucket) place(ctx context.Context, temporary, key, path string, when bucket.Condition) error {
	if dir := filepath.Dir(path); dir != b.root {
		if err := makeDir(dir, b.root, 0o777); err != nil {
			return err
		}
	}
	if when != (bucket.Condition{}) {
		unlock, err := b.lock(ctx, key)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if err := b.check(ctx, key, when); err != nil {
		return err
	}
	return mayPass(os.Rename(temporary, path))
}

func (b *Bucket) check(ctx context.Context, key string, when bucket.Condition) error {
	if when == (bucket.Condition{}) {
		return ctx.Err()
	}
	_, tag, err := b.Get(ctx, key)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if tag != when.Tag {
		return bucket.ErrCondition
	}
	return nil
}

// lock takes one of 256 locks, so that their files never need removing.
func (b *Bucket) lock(ctx context.Context, key string) (unlock func(), err error) {
	file, err := b.create(filepath.Join(b.root, lockDir, tagOf([]byte(key))[:2]))
	if err != nil {
		return nil, err
	}
	err = filelock.WhileInUse(ctx, lockWait, func() error {
		locked, err := filelock.Try(file, true)
		if err == nil && !locked {
			return sink.ErrInUse
		}
		return err
	})
	if errors.Is(err, sink.ErrInUse) {
		err = fmt.Errorf("%w: another process keeps %s locked", bucket.ErrUnavailable, file.Name())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() {
		_ = filelock.Unlock(file) // closing lets go too
		_ = file.Close()
	}, nil
}

func (b *Bucket) removeAbandoned() {
	dir := filepath.Join(b.root, temporaryDir)
	entries, _ := os.ReadDir(dir) // what stays only takes space
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > abandonedAge {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// List implements [bucket.Bucket].
func (b *Bucket) List(ctx context.Context, prefix string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		top := "."
		if prefix != "" {
			top = strings.TrimSuffix(prefix, "/")
		}
		err := fs.WalkDir(os.DirFS(b.root), top, func(key string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil {
				info, err = entry.Info()
			}
			switch {
			case errors.Is(err, fs.ErrNotExist): // not made yet, or just deleted
				_, err := os.Stat(b.root)
				return err
			case err != nil:
				return err
			case key == temporaryDir || key == lockDir || key == "lost+found":
				return fs.SkipDir
			case ctx.Err() != nil || info.IsDir():
				return ctx.Err()
			case !yield(bucket.Object{Key: key, Size: info.Size(), Written: info.ModTime()}, nil):
				return fs.SkipAll
			}
			return nil
		})
		if err != nil {
			yield(bucket.Object{}, err)
		}
	}
}

// Delete implements [bucket.Bucket].
func (b *Bucket) Delete(ctx context.Context, key string) error {
	path, err := b.path(key)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err = os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return mayPass(err)
	}
	return syncDir(filepath.Dir(path))
}
