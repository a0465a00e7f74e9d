//go:build !js

package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

var (
	// ErrNotRecorded says that an import was made, but its state for a later sync was not kept.
	ErrNotRecorded = errors.New("imported, but a later sync will merge as if it were the first")
	// ErrOtherArchive refuses a name that promises a kind of archive that is not written.
	ErrOtherArchive = errors.New("an archive must end in .tar, .tar.gz or .tgz")
)

// A Record keeps the state of a directory that was just imported to root. It is [Tree.Record], or a
// call that ends there.
type Record = func(ctx context.Context, root string, state []byte) error

// Record is a [Record].
func (t Tree) Record(ctx context.Context, root string, state []byte) error {
	return reconcile.Record(ctx, t.FS, root, state)
}

// ImportDir copies what a directory of the host holds to root. It then records the state in which
// it found each entry, so that a later sync can tell which side has changed since.
func ImportDir(ctx context.Context, apply Apply, record Record, dir, root string, opts Options) error {
	root = cmp.Or(root, "/")
	source := reconcile.NewSource(dir)
	err := apply(ctx, root, func(stage filecopy.Stage) filecopy.Changes {
		opts.Stage = stage
		return source.Read(ctx, opts)
	})
	if err != nil {
		return err
	}
	state, err := source.State()
	if err == nil {
		err = record(context.WithoutCancel(ctx), root, state) // the commit is made
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotRecorded, err)
	}
	return nil
}

// ToDir writes into a directory of the host.
func ToDir(dir string) Writer {
	return func(ctx context.Context, entries []memvfs.Entry, opts Options) error {
		return hostdir.Write(ctx, dir, entries, opts)
	}
}

// A Format is what an export makes on the host.
type Format int

// The formats.
const (
	Dir Format = iota
	Tar
	TarGzip
)

// FormatOf returns the format that a path of the host asks for.
func FormatOf(path string) (Format, error) {
	lower := strings.ToLower(path)
	switch {
	case strings.HasSuffix(lower, ".tar"):
		return Tar, nil
	case strings.HasSuffix(lower, ".tar.gz"), strings.HasSuffix(lower, ".tgz"):
		return TarGzip, nil
	}
	otherArchive := regexp.MustCompile(`\.(tar\.\w+|t[blx]z2?|tzst|taz|zip|jar|7z|rar|cpio|iso|gz|bz2|xz|zst|lz4|lz|lzma|br)$`)
	info, err := os.Stat(path)
	isDir := err == nil && info.IsDir()
	if !isDir && otherArchive.MatchString(lower) {
		return 0, fmt.Errorf("%s: %w", path, ErrOtherArchive)
	}
	return Dir, nil
}

// To writes the format at a path of the host. An archive appears there whole, or not at all.
func (f Format) To(path string) Writer {
	if f == Dir {
		return ToDir(path)
	}
	return func(ctx context.Context, entries []memvfs.Entry, opts Options) error {
		opts.Gzip = f == TarGzip
		return hostdir.WriteFile(path, opts, func(w io.Writer) error { return ToTar(w)(ctx, entries, opts) })
	}
}
