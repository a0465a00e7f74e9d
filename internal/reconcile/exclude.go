package reconcile

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/ignore"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	gitignore = ".gitignore"
	// maxSmallFile is how much of a .gitignore or a marker is read.
	maxSmallFile = 1 << 20
)

// reserved reports whether a name is, or on some host stands for, the one given, such as ".git".
func reserved(name, dotted string) bool {
	if name[0] == '.' {
		return strings.EqualFold(name, dotted)
	}
	short, ok := strings.CutSuffix(name, "~1") // its other name on Windows
	return ok && strings.EqualFold(short, dotted[1:min(len(dotted), 7)])
}

// excludes reports whether an entry is left alone, whichever side has it. It runs on any goroutine.
func (e *Engine) excludes(dir, base string, isDir bool, rules ignore.Rules) bool {
	if reserved(base, hostdir.StateDir) || !e.cfg.IncludeGit && reserved(base, ".git") {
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
func (p *pass) visitor(above ignore.Rules) hostdir.Visit {
	return func(dir *hostdir.Dir, path string, entries []hostdir.Node) hostdir.Visit {
		rules := above
		if p.cfg.Gitignore {
			rules = rules.WithFile(path, readSmall(dir, gitignore))
		}
		for i := range entries {
			n := &entries[i]
			if n.Skip = p.excludes(path, n.Name, n.Mode.IsDir(), rules); n.Mode.IsDir() && !n.Skip {
				p.enter(hostdir.Join(path, n.Name), &n.Stat)
			}
		}
		return p.visitor(rules)
	}
}

// leavesAlone reports whether an entry is excluded, or is only on the host and cannot be carried.
func (p *pass) leavesAlone(name string, tree *twig, host *hostdir.Node, rules ignore.Rules) bool {
	dir, base := hostdir.Split(name)
	if host != nil && (host.Skip || rules.Match(name, host.Mode.IsDir())) || tree != nil && p.excludes(dir, base, tree.Mode.IsDir(), rules) {
		return true
	}
	if host == nil || tree != nil || transfer.Special(host.Mode) == "" {
		return false
	}
	if !p.skipped[name] {
		p.skipped[name] = true
		p.report(Event{Kind: Skipped, Path: name, Err: errors.New("it is " + transfer.Special(host.Mode))})
	}
	return true
}

// withTreeRules adds the rules that hold for the tree's entries in a directory: those of the
// host's .gitignore, then those of its own.
func (p *pass) withTreeRules(rules ignore.Rules, it *item) ignore.Rules {
	if !p.cfg.Gitignore {
		return nil
	}
	var file memvfs.Inode
	p.fsys.Inspect(func(tree memvfs.Locked) { file = tree.Lookup(p.inTree(hostdir.Join(it.path, gitignore))) })
	text, _ := file.Content.Resize(min(file.Content.Size(), maxSmallFile)).Bytes() // if it is damaged, pushing it says so
	if !it.hostIsDir() {
		return rules.WithFile(it.path, text)
	}
	if dir, err := p.at.Dir(it.path); err == nil {
		if onHost := readSmall(dir, gitignore); string(onHost) != string(text) {
			rules = rules.WithFile(it.path, onHost)
		}
	}
	return rules.WithFile(it.path, text)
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
