//go:build !js

package mirror

import (
	"bufio"
	"cmp"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/transfer/unified"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// WritePatch writes differences as a patch that `git apply` accepts, with paths relative to "/".
// Git knows no directories and no mode bit but "executable", and refuses to patch a ".git", so
// differences in those are left out.
// The tree must be pinned; see [Mirror.Diff].
func WritePatch(ctx context.Context, w io.Writer, differences []Difference) error {
	out := bufio.NewWriter(w)
	for _, d := range differences {
		if err := writeDifference(ctx, out, &d); err != nil {
			return &fs.PathError{Op: "diff", Path: d.Path(), Err: err}
		}
	}
	return out.Flush()
}

func writeDifference(ctx context.Context, w *bufio.Writer, d *Difference) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	before, after := gitFileOf(&d.Old), gitFileOf(&d.New)
	if !before.exists() || !after.exists() || before.mode>>9 == after.mode>>9 {
		return writeFilePatch(ctx, w, before, after, d.ContentChanged || before.exists() != after.exists())
	}
	// To git, a file that becomes a symlink is one that goes and one that comes.
	if err := writeFilePatch(ctx, w, before, gitFile{}, true); err != nil {
		return err
	}
	return writeFilePatch(ctx, w, gitFile{}, after, true)
}

// gitFile is an entry as git sees it. The zero value is none.
type gitFile struct {
	name    string
	mode    int
	content memvfs.Content
}

func gitFileOf(e *memvfs.Entry) gitFile {
	switch {
	case e.Path == "" || e.Mode.IsDir() || strings.Contains(strings.ToLower(e.Path)+"/", "/.git/"):
		return gitFile{}
	case e.Mode&fs.ModeSymlink != 0:
		return gitFile{e.Path[1:], 0o120000, memvfs.NewContent([]byte(e.Target))}
	case e.Mode&0o100 != 0:
		return gitFile{e.Path[1:], 0o100755, e.Content}
	}
	return gitFile{e.Path[1:], 0o100644, e.Content}
}

func (f gitFile) exists() bool { return f.mode != 0 }

func (f gitFile) label(prefix string) string {
	switch {
	case !f.exists():
		return "/dev/null"
	case strings.Contains(f.name, " "):
		return gitQuote(prefix+f.name) + "\t"
	}
	return gitQuote(prefix + f.name)
}

func gitQuote(name string) string {
	var quoted strings.Builder
	for _, c := range []byte(name) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			fmt.Fprintf(&quoted, `\%03o`, c)
		} else {
			quoted.WriteByte(c)
		}
	}
	if quoted.Len() == len(name) {
		return name
	}
	return `"` + quoted.String() + `"`
}

func writeFilePatch(ctx context.Context, w *bufio.Writer, before, after gitFile, contentChanged bool) error {
	if !contentChanged && before.name == after.name && before.mode == after.mode || !before.exists() && !after.exists() {
		return nil
	}
	fmt.Fprintln(w, "diff --git", gitQuote("a/"+cmp.Or(before.name, after.name)), gitQuote("b/"+cmp.Or(after.name, before.name)))
	switch {
	case !before.exists():
		fmt.Fprintf(w, "new file mode %o\n", after.mode)
	case !after.exists():
		fmt.Fprintf(w, "deleted file mode %o\n", before.mode)
	case before.mode != after.mode:
		fmt.Fprintf(w, "old mode %o\nnew mode %o\n", before.mode, after.mode)
	}
	if before.exists() && after.exists() && before.name != after.name {
		fmt.Fprintf(w, "rename from %s\nrename to %s\n", gitQuote(before.name), gitQuote(after.name))
	}
	if !contentChanged {
		return nil
	}
	if max(before.content.Size(), after.content.Size()) > unified.MaxBytes {
		return writeBinaryPatch(ctx, w, before, after)
	}
	oldText, err := before.content.Bytes()
	if err != nil {
		return err
	}
	newText, err := after.content.Bytes()
	if err != nil {
		return err
	}
	if unified.IsBinary(oldText) || unified.IsBinary(newText) {
		return writeBinaryPatch(ctx, w, before, after)
	}
	text, err := unified.Diff(ctx, before.label("a/"), after.label("b/"), oldText, newText)
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}

// writeBinaryPatch gives the whole new content, deflated. Git checks both sides by their blob ids.
func writeBinaryPatch(ctx context.Context, w *bufio.Writer, before, after gitFile) error {
	oldID, err := before.blobID(ctx)
	if err != nil {
		return err
	}
	newID, err := after.blobID(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "index %x..%x\nGIT binary patch\nliteral %d\n", oldID, newID, after.content.Size())
	lines := &base85Lines{w: w}
	deflater := zlib.NewWriter(lines)
	if _, err := after.content.WriteTo(untilDone{ctx, deflater}); err != nil {
		return err
	}
	if err := deflater.Close(); err != nil {
		return err
	}
	lines.flush()
	return w.WriteByte('\n')
}

func (f gitFile) blobID(ctx context.Context) ([]byte, error) {
	if !f.exists() {
		return make([]byte, sha1.Size), nil
	}
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", f.content.Size())
	_, err := f.content.WriteTo(untilDone{ctx, hash})
	return hash.Sum(nil), err
}

// base85Lines writes lines of up to 52 bytes: a letter for the count, then git's base 85.
type base85Lines struct {
	w    *bufio.Writer
	line [52]byte
	n    int
}

func (l *base85Lines) Write(data []byte) (int, error) {
	for _, c := range data {
		l.line[l.n] = c
		l.n++
		if l.n == len(l.line) {
			l.flush()
		}
	}
	return len(data), nil
}

func (l *base85Lines) flush() {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	if l.n == 0 {
		return
	}
	text := []byte{digits[9+l.n]}
	for i := 0; i < l.n; i += 4 {
		group := binary.BigEndian.Uint32(l.line[i:])
		for weight := uint32(85 * 85 * 85 * 85); weight > 0; weight /= 85 {
			text = append(text, digits[group/weight%85])
		}
	}
	_, _ = l.w.Write(append(text, '\n')) // w remembers its error
	*l = base85Lines{w: l.w}
}
