package reconcile

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/host/gitguard"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// The session's edits to a .gitignore reach the host like any others, but they must not widen what
// is read from there. So the engine keeps each text that such a file has had since the host's side
// last edited it, and nothing that one of them ignores is read. Once the file has a text that is
// not among them, the host's side has spoken, and they no longer count.

const (
	gitignore = ".gitignore"
	// historyDir, in the state directory, has each text as HASH-HASH, of its directory and itself.
	historyDir = "gitignore"
)

// ignoreHistory has the texts by the hash of their directory.
type ignoreHistory map[string][]string

func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

func readIgnoreHistory(top *hostdir.Dir) ignoreHistory {
	history, c := make(ignoreHistory), top.Cursor()
	defer c.Close()
	dir, err := c.Dir(hostdir.StateDir + "/" + historyDir)
	if err != nil {
		return history
	}
	names, _ := dir.Names()
	for _, name := range names {
		key, _, _ := strings.Cut(name, "-")
		history[key] = append(history[key], string(readSmall(dir, name)))
	}
	return history
}

// since returns the texts that count for a directory whose file now has this one.
func (h ignoreHistory) since(dir, text string) []string {
	if len(h) == 0 {
		return []string{text}
	}
	if texts := h[hashOf(dir)]; slices.Contains(texts, text) {
		return texts
	}
	return []string{text}
}

// ignoreRules are those that hold in one directory.
type ignoreRules struct {
	now     ignore.Rules     // of both sides' files
	host    [][]ignore.Rules // for each directory from the top down, the host's file and its earlier texts
	earlier bool             // there are some of those
}

// onceIgnored reports whether the host's files ignore an entry, or did with any of their earlier texts.
func (r ignoreRules) onceIgnored(name string, isDir bool) bool {
	if !r.earlier {
		return false
	}
	for _, texts := range slices.Backward(r.host) {
		allKeep := true
		for _, rules := range texts {
			ignored, decided := rules.Decide(name, isDir)
			if ignored {
				return true
			}
			allKeep = allKeep && decided
		}
		if allKeep {
			return false
		}
	}
	return false
}

// rulesIn adds the rules of a directory: those of the host's .gitignore, then those of the tree's.
func (p *pass) rulesIn(it *item, rules ignoreRules) ignoreRules {
	if !p.cfg.Gitignore {
		return rules
	}
	if dir := p.hostDir(it); dir != nil {
		if excludes := p.withExcludes(nil, dir, it.path); excludes != nil {
			rules.now = slices.Concat(rules.now, excludes)
			rules.host = append(slices.Clip(rules.host), []ignore.Rules{excludes})
		}
	}
	var file memvfs.Inode
	plumbing.Of(p.fsys).Inspect(func(tree plumbing.Locked) { file = tree.Lookup(p.inTree(hostdir.Join(it.path, gitignore))) })
	inTree, onHost := ignoreText(&file), p.hostIgnoreText(it)
	if onHost != inTree {
		rules.now = rules.now.WithFile(it.path, []byte(onHost))
	}
	rules.now = rules.now.WithFile(it.path, []byte(inTree))

	texts := p.history.since(it.path, onHost)
	if len(texts) > 1 || onHost != "" {
		var parsed []ignore.Rules
		for _, text := range texts {
			parsed = append(parsed, ignore.Rules{}.WithFile(it.path, []byte(text)))
		}
		rules.host = append(slices.Clip(rules.host), parsed)
		rules.earlier = rules.earlier || len(texts) > 1
	}
	return rules
}

// withExcludes adds the excludes of a checkout that lies beneath the top, if dir is one.
func (p *pass) withExcludes(rules ignore.Rules, dir *hostdir.Dir, path string) ignore.Rules {
	if _, err := dir.Lstat(".git"); err != nil || path == "." {
		return rules
	}
	return gitguard.WithExcludes(rules, path, filepath.Join(p.dir, path))
}

func ignoreText(n *memvfs.Inode) string {
	if n == nil {
		return ""
	}
	text, _ := n.Content.Resize(min(n.Content.Size(), maxSmallFile)).Bytes() // if it is damaged, pushing it says so
	return string(text)
}

func (p *pass) hostIgnoreText(it *item) string {
	dir := p.hostDir(it)
	if dir == nil {
		return ""
	}
	return string(readSmall(dir, gitignore))
}

// hostDir is nil unless the host has a directory there that can be opened.
func (p *pass) hostDir(it *item) *hostdir.Dir {
	if !it.hostIsDir() {
		return nil
	}
	dir, err := p.at.Dir(it.path)
	if err != nil {
		return nil
	}
	return dir
}

func isGitignore(name string) bool {
	_, base := hostdir.Split(name)
	return gitguard.Fold(base) == gitignore
}

// rememberRules keeps the texts of each .gitignore that the pass is about to change on the host.
func (p *pass) rememberRules() {
	if !p.cfg.Gitignore || p.stateDir == nil {
		return
	}
	for _, it := range p.filter(func(it *item) bool { return (it.act == push || it.act == conflict) && isGitignore(it.path) }) {
		dir := it.parent.path
		texts := append(slices.Clone(p.history.since(dir, p.hostIgnoreText(it.parent))), ignoreText(it.tree))
		if it.act == conflict { // the host's file first goes aside
			texts = append(texts, "")
		}
		slices.Sort(texts)
		it.err = p.writeHistory(hashOf(dir), slices.Compact(texts))
	}
}

// writeHistory makes these the texts of a directory, durably.
func (p *pass) writeHistory(key string, texts []string) error {
	dir, err := p.stateDir.dir.Private(historyDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	for _, text := range texts {
		name, file := key+"-"+hashOf(text), memvfs.Inode{Mode: 0o600, Content: memvfs.NewContent([]byte(text))}
		if dir.Has(name, &file) {
			continue
		}
		_ = dir.Unlink(name) // a crash may have left a part of it
		if _, err := dir.Create(name, &file, hostdir.CreateOptions{Meter: unmetered, Sync: true}); err != nil {
			return err
		}
	}
	for _, old := range p.history[key] {
		if !slices.Contains(texts, old) {
			_ = dir.Unlink(key + "-" + hashOf(old)) // one that stays only ignores more
		}
	}
	p.history[key] = texts
	return errors.Join(dir.Sync(), p.stateDir.dir.Sync())
}

// movesRules reports whether a rename would change the host's rules unseen, or part them from their history.
func (p *pass) movesRules(r *record, from, to string) bool {
	moves := isGitignore(from) || isGitignore(to)
	r.walk(func(r *record) { moves = moves || r.isDir() && p.history[hashOf(r.path())] != nil })
	return moves
}

// changedRules reports whether an item has changed a .gitignore that the pass went by, so that
// some of what it left alone may now have to cross.
func (p *pass) changedRules(it *item) bool {
	return p.cfg.Gitignore && p.stateDir != nil && (it.act == push || it.act == pull && it.tree != nil) && isGitignore(it.path)
}
