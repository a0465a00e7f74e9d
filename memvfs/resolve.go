package memvfs

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// lastName says how a path's last name is treated.
type lastName uint8

const (
	asEntry   lastName = iota // never followed: for making, removing and renaming it
	noFollow                  // followed only before a slash, as by lstat
	follow                    // as by stat
	creatable                 // followed, and must not end in a slash, as by open with O_CREAT
)

// place is where a path leads.
type place struct {
	dir   *node
	name  string // may be ".", "..", or "" for the top; then link is nil and node is not
	link  *link
	node  *node  // nil if there is no such entry
	known string // the resolved path, if it came for free
	rest  string // what was left of the path when the walk failed
	slash bool   // the path ended in one
}

func (p *place) path() string {
	switch {
	case p.known != "":
	case p.node != nil && p.node.dir != nil:
		p.known = p.node.dir.path()
	default:
		p.known = p.dir.dir.join(p.name)
	}
	return p.known
}

// isEntry reports whether the path ended in an ordinary name.
func (p *place) isEntry() bool { return p.link != nil || p.node == nil }

// missing is the error for a place with no node.
func (p *place) missing() error {
	if len(p.name) > MaxNameLen && p.dir.Links > 0 {
		return syscall.ENAMETOOLONG
	}
	return syscall.ENOENT
}

// find resolves a path that must exist.
func (fsys *FS) find(p *place, name string, last lastName) error {
	if err := fsys.resolve(p, name, last); err != nil {
		return err
	}
	if p.node == nil {
		return p.missing()
	}
	if p.slash && p.node.dir == nil {
		return syscall.ENOTDIR
	}
	return nil
}

// resolve follows a path to its last name, which need not exist. The guard is asked about where
// it ends or fails, so that its answer does not depend on what exists there.
func (fsys *FS) resolve(p *place, name string, last lastName) error {
	var err error
	if fsys.mayUseAlias(name) || !fsys.tree.lookup(p, name, last) {
		if err := checkPath(name); err != nil {
			return err
		}
		err = fsys.walkPath(p, name, last)
		if err == nil && name[0] == '/' {
			fsys.tree.walkedTo(p.dir)
		}
	}
	if fsys.tree.changing {
		p.own()
	}
	if fsys.guard != nil {
		if denied := fsys.guard(Read, p.path()); denied != nil {
			return denied
		}
	}
	return err
}

// resolveLoosely follows a path as far as it exists and returns it with the rest as written.
func (fsys *FS) resolveLoosely(p *place, name string) (string, error) {
	err := fsys.resolve(p, name, follow)
	if name != "" && (errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)) {
		resolved := path.Join(p.path(), p.rest)
		p.node = nil
		return resolved, fsys.allow(Read, resolved)
	}
	if err != nil {
		return "", err
	}
	return p.path(), nil
}

func (fsys *FS) mayUseAlias(name string) bool {
	return fsys.alias.name != "" && name != "" && strings.HasPrefix(name[1:], fsys.alias.name)
}

func checkPath(name string) error {
	switch {
	case strings.IndexByte(name, 0) >= 0:
		return syscall.EINVAL
	case name == "":
		return syscall.ENOENT
	case len(name) > MaxPathLen:
		return syscall.ENAMETOOLONG
	}
	return nil
}

// lookup resolves a clean absolute path with no symlink in two map lookups.
func (t *tree) lookup(p *place, name string, last lastName) bool {
	slash := strings.LastIndexByte(name, '/')
	dir := t.top
	if slash != 0 {
		if slash < 2 {
			return false
		}
		dir = t.dirs[name[:slash]]
		if dir == nil {
			return false
		}
	}
	base := name[slash+1:]
	l := dir.dir.children[base]
	if l == nil {
		*p = place{dir: dir, name: base, known: name}
		return isName(base) && len(name) <= MaxPathLen
	}
	*p = place{dir: dir, name: base, link: l, node: l.node, known: name}
	return last <= noFollow || l.node.Mode&fs.ModeSymlink == 0
}

// isName reports whether an entry can have this name.
func isName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= MaxNameLen &&
		strings.IndexByte(name, 0) < 0 && strings.IndexByte(name, '/') < 0
}

// walkPath resolves any path name by name, as the kernel does.
func (fsys *FS) walkPath(p *place, rest string, last lastName) error {
	top := fsys.tree.top
	dir := fsys.start
	absolute := rest[0] == '/'
	if dir == nil || absolute {
		dir = top
	}
	for hops := 0; ; {
		name, after, slash := strings.Cut(strings.TrimLeft(rest, "/"), "/")
		final := strings.TrimLeft(after, "/") == ""
		*p = place{dir: dir, name: name, rest: after, slash: slash}
		if dir == top && fsys.alias.applies(top, name, absolute) {
			hops++
			if hops > MaxSymlinkHops {
				return syscall.ELOOP
			}
			rest = fsys.alias.target + strings.TrimLeft(rest, "/")[len(name):]
			continue
		}
		switch name {
		case "", ".":
			p.node = dir
		case "..":
			// Passing through a directory would show that it exists.
			if err := fsys.allow(Read, dir.dir.path()); err != nil && dir != top && dir != fsys.start {
				p.node = dir
				return err
			}
			p.node = dir.dir.parent
		default:
			if final && slash && last == creatable {
				return syscall.EISDIR
			}
			p.link = dir.dir.child(name)
			if p.link != nil {
				p.node = p.link.node
			}
		}

		isSymlink := p.node != nil && p.node.Mode&fs.ModeSymlink != 0
		switch {
		case isSymlink && (!final || last >= follow || last == noFollow && slash):
			hops++
			if hops > MaxSymlinkHops {
				return syscall.ELOOP
			}
			rest = p.node.Target
			if slash {
				rest += "/" + after
			}
			if rest[0] == '/' {
				dir, absolute = top, true
			}
		case final:
			return nil
		case p.node == nil:
			return p.missing()
		case p.node.dir == nil:
			return syscall.ENOTDIR
		default:
			dir, rest = p.node, after
		}
	}
}
