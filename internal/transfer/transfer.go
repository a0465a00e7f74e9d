// Package transfer is the one import and export, for a session in this process or another.
//
// An import reads an archive or a directory as changes, and hands them to an [Apply], which makes
// them one commit. An export lists a tree at one moment, and hands that to a [Writer].
package transfer

import (
	"cmp"
	"context"
	"io"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Options configure an import or an export.
type Options = filecopy.Options

// A Reader yields changes. It passes their content through stage, so that it need not fit in memory.
type Reader = func(stage filecopy.Stage) filecopy.Changes

// An Apply makes the changes that read yields, beneath root, as one commit or not at all. It is
// [Tree.Apply], or a call that ends there.
type Apply = func(ctx context.Context, root string, read Reader) error

// ImportTar copies what an archive holds, plain or gzip, to root.
func ImportTar(ctx context.Context, apply Apply, r io.Reader, root string, opts Options) error {
	return apply(ctx, root, func(stage filecopy.Stage) filecopy.Changes {
		opts.Stage = stage
		return tarball.Read(ctx, r, opts)
	})
}

// A Writer puts a listing somewhere.
type Writer = func(ctx context.Context, entries []memvfs.Entry, opts Options) error

// ToTar writes an archive to w.
func ToTar(w io.Writer) Writer {
	return func(ctx context.Context, entries []memvfs.Entry, opts Options) error {
		return tarball.Write(ctx, w, entries, opts)
	}
}

// ToPlainTar is ToTar whatever Options.Gzip says, for a program that is not to link a compressor.
func ToPlainTar(w io.Writer) Writer {
	return func(ctx context.Context, entries []memvfs.Entry, opts Options) error {
		return tarball.WritePlain(ctx, w, entries, opts)
	}
}

// Export writes the entry at path and all beneath it, as they are at one moment.
func Export(ctx context.Context, fsys *memvfs.FS, path string, write Writer, opts Options) error {
	path, err := fsys.Resolve(cmp.Or(path, "/"))
	if err != nil {
		return err
	}
	entries, unpin, err := plumbing.Of(fsys).ListPinned(path, -1)
	if err != nil {
		return err
	}
	defer unpin()
	return write(ctx, entries, opts)
}
