package commands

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

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

var tarUtility = utility{run: runTar, usage: "-c|-t|-x [FILE]...", trouble: 2, rewrite: expandTarKey,
	flags: "a|auto-compress c|create C|directory= f|file= h|dereference k|keep-old-files m|touch O|to-stdout " +
		"p|preserve-permissions t|list T|files-from= v|verbose x|extract|get z|gzip|gunzip " +
		"exclude= no-same-owner null strip-components= wildcards"}

// expandTarKey turns "czf FILE" into "-c -z -f FILE".
func expandTarKey(args []string) (expanded []string) {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return args
	}
	key, args := args[0], args[1:]
	for _, letter := range key {
		expanded = append(expanded, "-"+string(letter))
		if strings.ContainsRune("CfT", letter) && len(args) > 0 {
			expanded, args = append(expanded, args[0]), args[1:]
		}
	}
	return append(expanded, args...)
}

func runTar(c *call) error {
	mode := c.last("c", "t", "x").name
	if mode == "" || c.has(strings.Split(strings.Replace("ctx", mode, "", 1), "")...) {
		return errors.New("you must specify exactly one of -c, -t and -x")
	}
	excluded, err := c.compileGlobs(c.values("exclude"))
	if err != nil {
		return err
	}
	for _, list := range c.values("T") {
		text, err := c.readAll(list, maxLine)
		if err != nil {
			return err
		}
		end := map[bool]string{false: "\n", true: "\x00"}[c.has("null")]
		for name := range strings.SplitSeq(string(text), end) {
			if name != "" {
				c.operands = append(c.operands, name)
			}
		}
	}
	if mode == "c" {
		return createArchive(c, excluded)
	}
	return c.withInput(c.value("f", "-"), func(in *input) error { return readArchive(c, in, excluded) })
}

// tarDir is the directory that -C selects for an operand, or "".
func tarDir(c *call, operand int) (dir string) {
	for _, given := range c.given {
		if given.name == "C" && given.position <= operand {
			dir = inDir(dir, given.value)
		}
	}
	return dir
}

func inDir(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return join(dir, name)
}

func createArchive(c *call, excluded globs) error {
	if len(c.operands) == 0 && !c.has("T") {
		return errors.New("refusing to create an empty archive")
	}
	name := c.value("f", "-")
	if c.has("a") && !strings.HasSuffix(name, "gz") && !strings.HasSuffix(name, ".tar") {
		return problem("unsupported compression for %s: there is only gzip", name)
	}
	defer c.FS.Pin()()
	listing, self := io.Writer(c.out), regularFile(c.Stdout)
	if name == "-" {
		listing = c.Stderr
	}
	return c.toFile(name, func() error {
		if name != "-" {
			self, _ = c.FS.Stat(name) // at worst the archive is not recognized
		}
		a := &archiver{excluded: excluded, listing: listing, self: self, seen: transfer.FirstNames{}, out: tar.NewWriter(c.out)}
		if !c.has("z") && (!c.has("a") || !strings.HasSuffix(name, "gz")) {
			return a.write(c)
		}
		zipped := gzip.NewWriter(c.out)
		a.out = tar.NewWriter(zipped)
		return cmp.Or(a.write(c), zipped.Close())
	})
}

// archiver writes an archive whose names are those that the user gave.
type archiver struct {
	out      *tar.Writer
	listing  io.Writer
	excluded globs
	self     fs.FileInfo // the archive, if it is a file
	seen     transfer.FirstNames
}

func (a *archiver) write(c *call) (failure error) {
	w := &walker{call: c}
	if c.has("h") {
		w.follow = followAll
	}
	for i, operand := range c.operands {
		root := inDir(tarDir(c, i), operand)
		w.enter = func(n *node) bool {
			name := n.name[len(root)-len(operand):]
			if a.excluded.matchTail(strings.TrimRight(name, "/")) {
				return false
			}
			failure = about(n.name, a.add(c, n, name))
			w.quit = failure != nil
			return true
		}
		c.report(w.walk(root))
		if failure != nil {
			return failure
		}
	}
	return a.out.Close()
}

func (a *archiver) add(c *call, n *node, name string) error {
	if a.self != nil && memvfs.SameFile(a.self, n.Info("")) {
		c.note("%s: file is the archive; not dumped", name)
		return nil
	}
	if n.Mode.IsDir() {
		name = strings.TrimRight(name, "/") + "/"
	}
	if c.has("v") {
		fmt.Fprintln(a.listing, escapeC(name, `\`))
	}
	if i := strings.LastIndex("/"+name, "/../"); i >= 0 { // so that it cannot be extracted outside its directory
		name = name[i+len("../"):]
	}
	h, err := tar.FileInfoHeader(n.Info(""), n.Target)
	if err != nil {
		return err
	}
	h.Name, h.Format = cmp.Or(strings.TrimLeft(name, "/"), "./"), tar.FormatGNU
	h.ModTime, h.Uname, h.Gname = h.ModTime.Truncate(time.Second), ownerName, ownerName
	if first := a.seen.Earlier(&n.Entry, h.Name); first != "" {
		h.Typeflag, h.Linkname, h.Size = tar.TypeLink, first, 0
	}
	if err := a.out.WriteHeader(h); err != nil {
		return err
	}
	return transfer.WriteRange(transfer.NewMeter(c.ctx, nil), a.out, n.Content, memvfs.Range{Len: h.Size})
}
