//go:build linux

package dirsync_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

type texts = map[string]string

// A pair is a session, whose methods it has, and a directory.
type pair struct {
	*memvfs.FS
	t          *testing.T
	m          *mirror.Mirror
	store, dir string
	opts       dirsync.Options

	mu     sync.Mutex
	events []dirsync.Event
}

func newPair(t *testing.T) *pair {
	home := hosttest.TempDir(t)
	p := &pair{t: t, store: home + "/s.db", dir: home + "/dir"}
	p.opts.Report = func(e dirsync.Event) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.events = append(p.events, e)
	}
	require.NoError(t, os.Mkdir(p.dir, 0o755))
	p.open()
	t.Cleanup(func() { require.NoError(t, p.m.Close()) })
	return p
}

// agreed is a pair that has synced these files, given as pairs of a name and a text.
func agreed(t *testing.T, files ...string) *pair {
	p := newPair(t)
	p.seedHost(files...)
	p.sync()
	return p
}

// inLowerLayer has the host's first files lie in a lower layer of overlayfs.
var inLowerLayer bool

func (p *pair) seedHost(files ...string) {
	if !inLowerLayer {
		p.onHost(files...)
		return
	}
	lower := p.t.TempDir()
	hosttest.Write(p.t, lower+"/dir", files...)
	p.dir = hosttest.Overlay(p.t, lower) + "/dir"
}

func (p *pair) open() {
	m, err := mirror.Open(p.t.Context(), p.store, nil)
	require.NoError(p.t, err)
	p.m, p.FS = m, m.FS()
}

func (p *pair) restart() {
	require.NoError(p.t, p.m.Close())
	p.open()
}

func (p *pair) must(errs ...error) {
	p.t.Helper()
	for _, err := range errs {
		require.NoError(p.t, err)
	}
}

func (p *pair) at(name string) string { return filepath.Join(p.dir, name) }

func (p *pair) onHost(files ...string) { hosttest.Write(p.t, p.dir, files...) }

func (p *pair) inSession(files ...string) {
	p.t.Helper()
	for ; len(files) > 0; files = files[2:] {
		p.must(p.MkdirAll(path.Dir(files[0]), 0o755), p.WriteFile(files[0], []byte(files[1]), 0o644))
	}
}

func (p *pair) trySync() error {
	s, err := dirsync.Open(p.t.Context(), p.m, p.dir, &p.opts)
	if err != nil {
		return err
	}
	defer s.Close()
	return s.Sync(p.t.Context())
}

// sync returns what was reported.
func (p *pair) sync() []string {
	p.t.Helper()
	require.NoError(p.t, p.trySync())
	return p.reported()
}

func (p *pair) reported() (lines []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.events {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(e.Side, " ", e.Kind, " ", e.Path)))
	}
	p.events = nil
	return lines
}

// exported describes the session as the host would hold it.
func (p *pair) exported() string {
	p.t.Helper()
	out := hosttest.TempDir(p.t)
	p.must(p.m.ExportDir(p.t.Context(), out, p.opts.Path, &mirror.ExportOptions{ExactModes: true}))
	return out
}

// requireInStep checks that both sides are the same in all respects, and that a further sync does nothing.
func (p *pair) requireInStep() {
	p.t.Helper()
	want := hosttest.Describe(p.t, p.dir)
	require.Equal(p.t, want, hosttest.Describe(p.t, p.exported()))
	require.Empty(p.t, p.sync())
	require.Equal(p.t, want, hosttest.Describe(p.t, p.dir))
}

// requireBoth is requireInStep with these files. The time in a conflict's name is left out.
func (p *pair) requireBoth(want texts) {
	p.t.Helper()
	require.Equal(p.t, want, p.hostTexts())
	p.requireInStep()
}

func (p *pair) hostTexts() texts {
	got := make(texts)
	for name, text := range hosttest.Texts(p.t, p.dir) {
		if before, after, ok := strings.Cut(name, ".conflict-"); ok {
			name = before + ".conflict" + after[len("20060102T150405Z"):]
		}
		got[name] = text
	}
	return got
}

// sessionTexts is hosttest.Texts for the session, and safe while it changes.
func (p *pair) sessionTexts() texts {
	defer p.Pin()()
	entries, err := p.List("/", -1)
	p.must(err)
	got := make(texts)
	for _, e := range entries {
		if data, err := e.Content.Bytes(); e.Mode.IsRegular() {
			p.must(err)
			got[e.Path[1:]] = string(data)
		} else if e.Mode.Type() == fs.ModeSymlink {
			got[e.Path[1:]] = "-> " + e.Target
		}
	}
	return got
}

func (p *pair) trash() (kept []string) {
	for _, text := range hosttest.Texts(p.t, p.at(".vfsmirror/trash")) {
		kept = append(kept, text)
	}
	return kept
}

func (p *pair) hostInfo(name string) fs.FileInfo {
	p.t.Helper()
	info, err := os.Lstat(p.at(name))
	p.must(err)
	return info
}
