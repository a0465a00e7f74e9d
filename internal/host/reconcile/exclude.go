package reconcile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// maxSmallFile is how much of a .gitignore or a marker is read.
const maxSmallFile = 1 << 20

// CheckName refuses a name that is left alone in every directory.
func (e *Engine) CheckName(base string) error {
	if hostdir.Reserved(base, e.cfg.IncludeGit) {
		return errNotStored
	}
	return nil
}

// excludes reports whether an entry is left alone, whichever side has it. It runs on any goroutine.
func (e *Engine) excludes(dir, base string, isDir bool, rules ignore.Rules) bool {
	if e.CheckName(base) != nil {
		return true
	}
	if strings.HasSuffix(e.cfg.TempDir, base) && e.inTree(hostdir.Join(dir, base)) == e.cfg.TempDir {
		return true
	}
	if len(e.storeFiles)+len(e.exclude)+len(rules) == 0 {
		return false
	}
	name := hostdir.Join(dir, base)
	return e.storeFiles[name] || e.exclude.Match(name, isDir) || rules.Match(name, isDir)
}

// visitor keeps the scan out of what is left alone, and has the rest watched before it is listed.
func (p *pass) visitor(mounts *hostdir.Mounts, above ignore.Rules) hostdir.Visit {
	return func(dir *hostdir.Dir, path string, entries []hostdir.Node) hostdir.Visit {
		rules := above
		if p.cfg.Gitignore {
			rules = p.withExcludes(rules, dir, path).WithFile(path, readSmall(dir, gitignore))
		}
		for i := range entries {
			n := &entries[i]
			n.Skip = p.excludes(path, n.Name, n.Mode.IsDir(), rules)
			mounts.Skip(n)
			if n.Mode.IsDir() && !n.Skip {
				p.enter(hostdir.Join(path, n.Name), &n.Stat)
			}
		}
		return p.visitor(mounts, rules)
	}
}

// leavesAlone reports whether an entry is excluded, or is only on the host and cannot be carried.
func (p *pass) leavesAlone(name string, tree *treeNode, host *hostdir.Node, rules ignore.Rules) bool {
	if host != nil && host.Mounted {
		p.reportSkipped(name, hostdir.MountedSession)
	}
	dir, base := hostdir.Split(name)
	if host != nil && (host.Skip || rules.Match(name, host.Mode.IsDir())) || tree != nil && p.excludes(dir, base, tree.Mode.IsDir(), rules) {
		return true
	}
	if host == nil || tree != nil || filecopy.Special(host.Mode) == "" {
		return false
	}
	p.reportSkipped(name, filecopy.Special(host.Mode))
	return true
}

func (p *pass) reportSkipped(name, what string) {
	if _, told := p.skipped[name]; !told {
		p.skipped[name] = memvfs.Version{}
		p.report(Event{Kind: Skipped, Path: name, Err: errors.New("it is " + what)})
	}
}

var errNotStored = fmt.Errorf("the directory does not store it (see the policy's IncludeGit, Exclude and Gitignore): %w", syscall.EPERM)

// failIfUnstored fails a change to an entry that is left alone, if no other store has the tree.
// Otherwise a flush would vouch for what ends with the process.
func (p *pass) failIfUnstored(parent *item, name string, base *record, tree *treeNode) {
	if p.cfg.Store == nil && tree != nil && tree.differsFrom(base) && p.inTree(name) != p.cfg.TempDir {
		it := &item{path: name, parent: parent, err: errNotStored}
		p.items = append(p.items, it)
		parent.children = append(parent.children, it)
	}
}

// readSmall returns the start of a regular file, or nothing.
func readSmall(dir *hostdir.Dir, name string) []byte {
	if st, err := dir.Lstat(name); err != nil || !st.Mode.IsRegular() {
		return nil
	}
	f, err := dir.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, maxSmallFile))
	return text
}
