package tar

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// extractor lists or extracts an archive. It reads the headers itself because the options work on
// names as they are stored, which package tarball cleans.
type extractor struct {
	*tool.Call
	in         *tar.Reader
	root       *memvfs.FS // starts at the directory to fill
	strip      int
	rename     renamer
	members    tool.Globs
	matched    []bool
	dirs       []memvfs.Change // to date once they are filled
	ownerWidth int
}

// bzip2Magic starts a file of bzip2, with a digit in place of the "?".
const bzip2Magic = "BZh?1AY&SY"

func readArchive(c *tool.Call, in *tool.Input, excluded tool.Globs, rename renamer) error {
	x := &extractor{Call: c, rename: rename, strip: c.Int("strip-components", 0), ownerWidth: 19, matched: make([]bool, len(c.Operands))}
	if err := x.configure(); err != nil {
		return err
	}
	buffered := bufio.NewReaderSize(in, 64<<10)
	var stream io.Reader = buffered
	switch magic, err := buffered.Peek(len(bzip2Magic)); {
	case errors.Is(err, io.EOF):
		return tarball.ErrNotTar
	case err != nil:
		return err
	case string(magic[:3]) == bzip2Magic[:3] && string(magic[4:]) == bzip2Magic[4:] || c.Has("j"):
		stream = bzip2.NewReader(buffered)
	case string(magic[:2]) == "\x1f\x8b" || c.Has("z"):
		stream, err = gzip.NewReader(buffered)
		if err != nil {
			return err
		}
	}
	x.in = tar.NewReader(stream)
	err := x.readEntries(excluded)
	if err == nil {
		err = tool.CopyStream(io.Discard, stream) // up to gzip's checksum
	}
	for _, dir := range x.dirs {
		c.Report(tool.About(dir.Path, x.date(dir)))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return tarball.ErrCut
	}
	for i := 0; i < len(x.matched) && err == nil; i++ {
		if !x.matched[i] {
			c.Report(tool.Problem("%s: Not found in archive", c.Operands[i]))
		}
	}
	return err
}

func (x *extractor) configure() error {
	dir := tool.Join(tarDir(x.Call, len(x.Operands)), ".")
	root, err := x.FS.Lookup(dir)
	if err == nil {
		x.root, _, err = x.OpenDir(root.Path)
	}
	if err != nil && x.Has("x") && !x.Has("O") {
		return tool.While(err, "cannot open %s", tool.Dirname(dir))
	}
	var patterns []string
	for _, member := range x.Operands {
		member = strings.TrimRight(member, "/")
		if !x.Has("wildcards") {
			member = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(member)
		}
		patterns = append(patterns, member)
	}
	x.members, err = x.CompileGlobs(patterns)
	return err
}

// covers reports whether test holds for a member's name or for a directory above it.
func covers(test func(string) bool, name string) bool {
	for name = strings.TrimRight(name, "/"); !test(name); {
		slash := strings.LastIndexByte(name, '/')
		if slash < 0 {
			return false
		}
		name = name[:slash]
	}
	return true
}

func (x *extractor) readEntries(excluded tool.Globs) error {
	for {
		h, err := x.in.Next()
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return tool.UnlessEOF(err)
		}
		if len(h.Name) > memvfs.MaxPathLen {
			x.Report(tool.About(h.Name[:100]+"...", syscall.ENAMETOOLONG))
			continue
		}
		wanted := len(x.members) == 0
		for i, member := range x.members {
			if covers(member, h.Name) {
				wanted, x.matched[i] = true, true
			}
		}
		switch {
		case !wanted || h.Typeflag == tar.TypeXGlobalHeader || covers(excluded.MatchTail, h.Name):
		case x.Has("t"):
			x.list(h)
		case x.Has("O"):
			err = tool.CopyStream(x.Out, x.in)
		default:
			err = x.extract(h)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
	}
}

func (x *extractor) list(h *tar.Header) {
	name := x.Escape(h.Name, `\`)
	if x.Has("v") {
		mode := tool.ModeString(h.FileInfo().Mode())
		switch h.Typeflag {
		case tar.TypeLink:
			mode, name = "h"+mode[1:], name+" link to "+x.Escape(h.Linkname, `\`)
		case tar.TypeSymlink:
			name += " -> " + x.Escape(h.Linkname, `\`)
		}
		if x.Has("numeric-owner") {
			h.Uname, h.Gname = "", ""
		}
		owner := x.Escape(cmp.Or(h.Uname, fmt.Sprint(h.Uid))+"/"+cmp.Or(h.Gname, fmt.Sprint(h.Gid)), "") + " "
		x.ownerWidth = max(x.ownerWidth, len(owner+fmt.Sprint(h.Size)))
		x.Printf("%s %s%*d %s ", mode, owner, x.ownerWidth-len(owner), h.Size, tool.FormatTime(h.ModTime, "%F %R"))
	}
	x.Print(name + "\n")
}

// stripped is a name without the components that --strip-components drops, or "" if none is left.
func (x *extractor) stripped(name string) string {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
	return strings.Join(parts[min(x.strip, len(parts)):], "/")
}

// extract reports what is wrong with one entry, and returns what is wrong with the archive.
func (x *extractor) extract(h *tar.Header) (err error) {
	stored := h.Name
	if err := x.rename(h); err != nil {
		return err
	}
	change := memvfs.Change{Path: x.stripped(h.Name), Target: h.Linkname}
	if change.Path == "" {
		return nil
	}
	if x.Has("v") {
		x.Print(x.Escape(stored, `\`) + "\n")
	}
	if x.Has("m") {
		h.ModTime = time.Now()
	}
	change.Meta = memvfs.NewMeta(h.FileInfo().Mode()&^fs.ModeType, h.ModTime)
	var refusal error
	switch h.Typeflag {
	case tar.TypeDir:
		change.Op = memvfs.PutDir
	case tar.TypeSymlink:
		change.Op = memvfs.PutSymlink
	case tar.TypeLink:
		change.Op, change.Target = memvfs.PutLink, x.stripped(h.Linkname)
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		if usage := x.FS.Usage(); h.Size > usage.MaxBytes-usage.Bytes {
			return tool.About(h.Name, syscall.ENOSPC)
		}
		change.Op = memvfs.PutFile
		change.Content, err = new(filecopy.Options).ReadRange(filecopy.NewMeter(x.Ctx, nil), change.Content, x.in, memvfs.Range{Len: h.Size})
	default:
		refusal = errors.New("cannot create a device or a pipe")
	}
	switch {
	case err != nil:
		return err
	case refusal != nil:
	case slices.Contains(strings.Split(h.Name, "/"), ".."):
		refusal = errors.New("member name contains '..'")
	default:
		refusal = tool.DeniedAs(x.put(change), "open", h.Name)
	}
	x.Report(tool.About(h.Name, refusal))
	if refusal == nil && change.Op == memvfs.PutDir {
		x.dirs = append(x.dirs, change)
	}
	return nil
}

func (x *extractor) put(change memvfs.Change) error {
	if x.Has("k") && change.Op != memvfs.PutDir {
		err := x.applyIf(memvfs.Entry{}, change)
		if errors.Is(err, memvfs.ErrChanged) {
			return syscall.EEXIST
		}
		return err
	}
	// Those who have the old file open, such as a shell that runs it, keep its content.
	if old := x.entry(change.Path); change.Op == memvfs.PutFile && old.Ino != 0 && old.Mode.IsRegular() {
		if err := x.applyIf(old, memvfs.Change{Op: memvfs.Delete, Path: change.Path}, change); !errors.Is(err, memvfs.ErrChanged) {
			return err
		}
	}
	return x.root.Apply(memvfs.ChangeSet{Root: ".", Changes: []memvfs.Change{change}})
}

// date gives a directory its time once it is filled, unless someone else is changing it.
func (x *extractor) date(dir memvfs.Change) error {
	if old := x.entry(dir.Path); old.Mode.IsDir() {
		dir.Op = memvfs.SetMeta
		if err := x.applyIf(old, dir); !errors.Is(err, memvfs.ErrChanged) && !tool.IsMissing(err) {
			return err
		}
	}
	return nil
}

// entry returns what is at a member's path, or the zero value.
func (x *extractor) entry(name string) memvfs.Entry {
	if entries, err := x.root.List(name, 0); err == nil {
		return entries[0]
	}
	return memvfs.Entry{}
}

// applyIf makes changes to one path if that still has the entry old.
func (x *extractor) applyIf(old memvfs.Entry, changes ...memvfs.Change) error {
	expect := map[string]memvfs.Version{changes[0].Path: {Ino: old.Ino, Ctime: old.Ctime}}
	return x.root.Apply(memvfs.ChangeSet{Root: ".", Expect: expect, Changes: changes})
}
