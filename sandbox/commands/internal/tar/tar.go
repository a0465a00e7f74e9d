// Package tar is GNU tar.
package tar

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/sed"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// Utility is the command tar.
var Utility = tool.Utility{Run: runTar, Usage: "-c|-t|-x [FILE]...", Trouble: 2, Rewrite: expandTarKey,
	Flags: "a|auto-compress c|create C|directory= f|file= h|dereference k|keep-old-files m|touch O|to-stdout " +
		"p|preserve-permissions t|list T|files-from= v|verbose x|extract|get z|gzip|gunzip " +
		"j|bzip2 X|exclude-from= exclude= exclude-vcs no-same-owner null strip-components|strip# wildcards " +
		"group= mtime= numeric-owner overwrite owner= sort= transform|xform="}

// expandTarKey turns "czf FILE" into "-c -z -f FILE".
func expandTarKey(args []string) (expanded []string) {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return args
	}
	key, args := args[0], args[1:]
	for _, letter := range key {
		expanded = append(expanded, "-"+string(letter))
		if strings.ContainsRune("CfTX", letter) && len(args) > 0 {
			expanded, args = append(expanded, args[0]), args[1:]
		}
	}
	return append(expanded, args...)
}

func runTar(c *tool.Call) error {
	if err := c.RefuseVariables("TAR_OPTIONS"); err != nil {
		return err
	}
	mode := c.Last("c", "t", "x").Name
	if mode == "" || c.Has(strings.Split(strings.Replace("ctx", mode, "", 1), "")...) {
		return errors.New("you must specify exactly one of -c, -t and -x")
	}
	excluded, err := exclusions(c)
	if err != nil {
		return err
	}
	end := "\n"
	if c.Has("null") {
		end = "\x00"
	}
	names, err := c.ReadLists("T", end)
	if err != nil {
		return err
	}
	c.Operands = append(c.Operands, names...)
	rename, err := newRenamer(c)
	if err != nil {
		return err
	}
	if mode == "c" {
		return createArchive(c, excluded, rename)
	}
	return c.WithInput(c.Value("f", "-"), func(in *tool.Input) error { return readArchive(c, in, excluded, rename) })
}

// A renamer applies --transform to the names in a header.
type renamer func(*tar.Header) error

func newRenamer(c *tool.Call) (renamer, error) {
	if !c.Has("transform") {
		return func(*tar.Header) error { return nil }, nil
	}
	substitute, err := sed.Substitution(c, strings.Join(c.Values("transform"), "\n"))
	return func(h *tar.Header) (err error) {
		name, isDir := strings.CutSuffix(h.Name, "/")
		h.Name, err = substitute(name)
		if isDir {
			h.Name += "/"
		}
		if err == nil && h.Linkname != "" {
			h.Linkname, err = substitute(h.Linkname)
		}
		return err
	}, err
}

// versionControl is what --exclude-vcs leaves out.
const versionControl = "CVS .cvsignore RCS SCCS .svn .git .gitignore .gitattributes .gitmodules .arch-ids {arch} " +
	"=RELEASE-ID =meta-update =update .bzr .bzrignore .bzrtags .hg .hgignore .hgtags _darcs"

func exclusions(c *tool.Call) (tool.Globs, error) {
	patterns, err := c.ReadPatterns("X")
	if err != nil {
		return nil, err
	}
	if c.Has("exclude-vcs") {
		patterns = append(patterns, strings.Fields(versionControl)...)
	}
	return c.CompileGlobs(append(patterns, c.Values("exclude")...))
}

// tarDir is the directory that -C selects for an operand, or "".
func tarDir(c *tool.Call, operand int) (dir string) {
	for _, given := range c.Given {
		if given.Name == "C" && given.Position <= operand {
			dir = inDir(dir, given.Value)
		}
	}
	return dir
}

func inDir(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return tool.Join(dir, name)
}

func createArchive(c *tool.Call, excluded tool.Globs, rename renamer) error {
	if len(c.Operands) == 0 && !c.Has("T") {
		return errors.New("refusing to create an empty archive")
	}
	name := c.Value("f", "-")
	if c.Has("j") || c.Has("a") && !strings.HasSuffix(name, "gz") && !strings.HasSuffix(name, ".tar") {
		return tool.Problem("unsupported compression for %s: there is only gzip", name)
	}
	common, err := commonHeader(c)
	if err != nil {
		return err
	}
	defer c.FS.Pin()()
	listing, self := io.Writer(c.Out), tool.RegularFile(c.Stdout)
	if name == "-" {
		listing = c.Stderr
	}
	return c.ToFile(name, func() error {
		if name != "-" {
			self, _ = c.FS.Stat(name) // at worst the archive is not recognized
		}
		a := &archiver{
			excluded: excluded, rename: rename, common: common, listing: listing, self: self,
			seen: filecopy.FirstNames{}, out: tar.NewWriter(c.Out),
		}
		if !c.Has("z") && (!c.Has("a") || !strings.HasSuffix(name, "gz")) {
			return a.write(c)
		}
		zipped := gzip.NewWriter(c.Out)
		a.out = tar.NewWriter(zipped)
		if err := a.write(c); err != nil {
			return err
		}
		return zipped.Close()
	})
}

// commonHeader has the owner of every member and, if one is given, their time.
func commonHeader(c *tool.Call) (h tar.Header, err error) {
	if order := c.Value("sort", "name"); order != "name" && order != "none" { // a walk goes by name
		return h, tool.Problem("unsupported option %s", "--sort="+order)
	}
	h.Uname, h.Uid, err = owner(c, "owner")
	if err != nil {
		return h, err
	}
	h.Gname, h.Gid, err = owner(c, "group")
	if err == nil && c.Has("mtime") {
		h.ModTime, err = tool.ParseDate(c.Value("mtime", ""), time.Now().UTC())
	}
	return h, err
}

// owner reads NAME, ID or NAME:ID.
func owner(c *tool.Call, option string) (name string, id int, err error) {
	name, number, both := strings.Cut(c.Value(option, tool.OwnerID), ":")
	if !both && name == tool.LeadingDigits(name) {
		name, number = "", name
	}
	if number != "" {
		id, err = tool.ParseCount(number)
	}
	if name == "" && id == 0 {
		name = tool.OwnerName
	}
	if c.Has("numeric-owner") {
		name = ""
	}
	return name, id, err
}

// archiver writes an archive whose names are those that the user gave.
type archiver struct {
	out      *tar.Writer
	listing  io.Writer
	excluded tool.Globs
	rename   renamer
	common   tar.Header
	self     fs.FileInfo // the archive, if it is a file
	seen     filecopy.FirstNames
}

func (a *archiver) write(c *tool.Call) (failure error) {
	w := &tool.Walker{Call: c}
	if c.Has("h") {
		w.Follow = tool.FollowAll
	}
	for i, operand := range c.Operands {
		operand = tool.NoSlash(operand) // so LINK/ is the link
		root := inDir(tarDir(c, i), operand)
		w.Enter = func(n *tool.Node) bool {
			name := n.Name[len(root)-len(operand):]
			if a.excluded.MatchTail(strings.TrimRight(name, "/")) {
				return false
			}
			if n.IsSymlink() && c.Has("h") { // it could not be followed
				_, err := c.Stat(n.Name, true)
				c.Report(tool.While(err, "cannot stat %s", n.Name))
				return false
			}
			failure = tool.About(n.Name, a.add(c, n, name))
			w.Quit = failure != nil
			return true
		}
		c.Report(w.Walk(root))
		if failure != nil {
			return failure
		}
	}
	return a.out.Close()
}

func (a *archiver) add(c *tool.Call, n *tool.Node, name string) error {
	if a.self != nil && memvfs.SameFile(a.self, n.Info("")) {
		c.Note("%s: file is the archive; not dumped", name)
		return nil
	}
	if n.Mode.IsDir() {
		name = strings.TrimRight(name, "/") + "/"
	}
	if c.Has("v") {
		fmt.Fprintln(a.listing, c.Escape(name, `\`))
	}
	if i := strings.LastIndex("/"+name, "/../"); i >= 0 { // so that it cannot be extracted outside its directory
		name = name[i+len("../"):]
	}
	h, err := tar.FileInfoHeader(n.Info(""), n.Target)
	if err != nil {
		return err
	}
	h.Name, h.Format = cmp.Or(strings.TrimLeft(name, "/"), "./"), tar.FormatGNU
	h.Uname, h.Uid, h.Gname, h.Gid = a.common.Uname, a.common.Uid, a.common.Gname, a.common.Gid
	if c.Has("mtime") {
		h.ModTime = a.common.ModTime
	}
	h.ModTime = h.ModTime.Truncate(time.Second)
	if err := a.rename(h); err != nil {
		return err
	}
	if first := a.seen.Earlier(&n.Entry, h.Name); first != "" {
		h.Typeflag, h.Linkname, h.Size = tar.TypeLink, first, 0
	}
	if err := a.out.WriteHeader(h); err != nil {
		return err
	}
	return filecopy.WriteRange(filecopy.NewMeter(c.Ctx, nil), a.out, n.Content, memvfs.Range{Len: h.Size})
}
