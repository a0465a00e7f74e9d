package commands

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// extractor lists or extracts an archive. It reads the headers itself because the options work on
// names as they are stored, which package tarball cleans.
type extractor struct {
	*call
	in         *tar.Reader
	root       *memvfs.FS // starts at the directory to fill
	strip      int
	members    globs
	matched    []bool
	dirs       []memvfs.Change // to date once they are filled
	ownerWidth int
}

func readArchive(c *call, in *input, excluded globs) error {
	x := &extractor{call: c, ownerWidth: 19, matched: make([]bool, len(c.operands))}
	if err := x.configure(); err != nil {
		return err
	}
	buffered := bufio.NewReaderSize(in, 64<<10)
	var stream io.Reader = buffered
	switch magic, err := buffered.Peek(2); {
	case err != nil:
		return cmp.Or(unlessEOF(err), tarball.ErrNotTar)
	case string(magic) == "\x1f\x8b" || c.has("z"):
		stream, err = gzip.NewReader(buffered)
		if err != nil {
			return err
		}
	}
	x.in = tar.NewReader(stream)
	err := x.readEntries(excluded)
	if err == nil {
		err = copyStream(io.Discard, stream) // up to gzip's checksum
	}
	for _, dir := range x.dirs {
		c.report(about(dir.Path, x.date(dir)))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return tarball.ErrCut
	}
	for i := 0; i < len(x.matched) && err == nil; i++ {
		if !x.matched[i] {
			c.report(problem("%s: Not found in archive", c.operands[i]))
		}
	}
	return err
}

func (x *extractor) configure() error {
	dir := join(tarDir(x.call, len(x.operands)), ".")
	root, err := x.FS.Lookup(dir)
	if err == nil {
		x.root, _, err = x.openDir(root.Path)
	}
	if err != nil && x.has("x") && !x.has("O") {
		return while(err, "cannot open %s", dirname(dir))
	}
	var patterns []string
	for _, member := range x.operands {
		member = strings.TrimRight(member, "/")
		if !x.has("wildcards") {
			member = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(member)
		}
		patterns = append(patterns, member)
	}
	x.members, err = x.compileGlobs(patterns)
	return cmp.Or(err, x.count("strip-components", &x.strip))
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

func (x *extractor) readEntries(excluded globs) error {
	for {
		h, err := x.in.Next()
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return unlessEOF(err)
		}
		if len(h.Name) > memvfs.MaxPathLen {
			x.report(about(h.Name[:100]+"...", syscall.ENAMETOOLONG))
			continue
		}
		wanted := len(x.members) == 0
		for i, member := range x.members {
			if covers(member, h.Name) {
				wanted, x.matched[i] = true, true
			}
		}
		switch {
		case !wanted || h.Typeflag == tar.TypeXGlobalHeader || covers(excluded.matchTail, h.Name):
		case x.has("t"):
			x.list(h)
		case x.has("O"):
			err = copyStream(x.out, x.in)
		default:
			err = x.extract(h)
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
	}
}

func (x *extractor) list(h *tar.Header) {
	name := escapeC(h.Name, `\`)
	if x.has("v") {
		mode := modeString(h.FileInfo().Mode())
		switch h.Typeflag {
		case tar.TypeLink:
			mode, name = "h"+mode[1:], name+" link to "+escapeC(h.Linkname, `\`)
		case tar.TypeSymlink:
			name += " -> " + escapeC(h.Linkname, `\`)
		}
		owner := escapeC(cmp.Or(h.Uname, fmt.Sprint(h.Uid))+"/"+cmp.Or(h.Gname, fmt.Sprint(h.Gid)), "") + " "
		x.ownerWidth = max(x.ownerWidth, len(owner+fmt.Sprint(h.Size)))
		x.printf("%s %s%*d %s ", mode, owner, x.ownerWidth-len(owner), h.Size, formatTime(h.ModTime, "%F %R"))
	}
	x.print(name + "\n")
}

// stripped is a name without the components that --strip-components drops, or "" if none is left.
func (x *extractor) stripped(name string) string {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
	return strings.Join(parts[min(x.strip, len(parts)):], "/")
}

// extract reports what is wrong with one entry, and returns what is wrong with the archive.
func (x *extractor) extract(h *tar.Header) (err error) {
	change := memvfs.Change{Path: x.stripped(h.Name), Target: h.Linkname}
	if change.Path == "" {
		return nil
	}
	if x.has("v") {
		x.print(escapeC(h.Name, `\`) + "\n")
	}
	if x.has("m") {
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
			return about(h.Name, syscall.ENOSPC)
		}
		change.Op = memvfs.PutFile
		change.Content, err = new(transfer.Options).ReadRange(transfer.NewMeter(x.ctx, nil), change.Content, x.in, memvfs.Range{Len: h.Size})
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
		refusal = deniedAs(x.put(change), "open", h.Name)
	}
	x.report(about(h.Name, refusal))
	if refusal == nil && change.Op == memvfs.PutDir {
		x.dirs = append(x.dirs, change)
	}
	return nil
}

func (x *extractor) put(change memvfs.Change) error {
	if x.has("k") && change.Op != memvfs.PutDir {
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
		if err := x.applyIf(old, dir); !errors.Is(err, memvfs.ErrChanged) && !isMissing(err) {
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
