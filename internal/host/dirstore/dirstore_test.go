//go:build linux

package dirstore_test

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/hydrate"
	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/watch"
)

type texts = map[string]string

type session struct {
	*memvfs.FS
	m   *mirror.Mirror
	t   *testing.T
	dir string

	mu        sync.Mutex
	conflicts []string
}

func open(t *testing.T, dir string, opts mirror.DirOptions) *session {
	t.Helper()
	s := &session{t: t, dir: dir}
	opts.Logger = slog.New(slog.DiscardHandler)
	opts.Report = func(e dirsync.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if e.Kind == dirsync.Conflict {
			s.conflicts = append(s.conflicts, e.Path)
		}
	}
	m, err := mirror.OpenDir(t.Context(), dir, &opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = m.Close() })
	s.m, s.FS = m, m.FS()
	return s
}

// flush checks the results of some changes, and makes them durable.
func (s *session) flush(errs ...error) {
	s.t.Helper()
	require.NoError(s.t, errors.Join(errs...))
	require.NoError(s.t, s.Flush(s.t.Context()))
}

func (s *session) write(name, text string) error {
	return errors.Join(s.MkdirAll(filepath.Dir(name), 0o755), s.WriteFile(name, []byte(text), 0o644))
}

func (s *session) onHost(name string) fs.FileInfo {
	s.t.Helper()
	info, err := os.Lstat(filepath.Join(s.dir, name))
	require.NoError(s.t, err)
	return info
}

func TestHydratesAndChangesNothing(t *testing.T) {
	hosttest.AsUser(t, func() {
		dir := hosttest.Sample(t)
		want := hosttest.Describe(t, dir)
		for _, readOnly := range []bool{true, false} {
			s, out := open(t, dir, mirror.DirOptions{Options: mirror.Options{ReadOnly: readOnly}}), hosttest.TempDir(t)
			require.False(t, s.m.Created())
			require.NoError(t, errors.Join(s.m.ExportDir(t.Context(), out, "/", &mirror.ExportOptions{ExactModes: true}), s.m.Close()))
			require.Equal(t, want, hosttest.Describe(t, out))
			require.Equal(t, want, hosttest.Describe(t, dir))
			_, err := os.Stat(dir + "/.vfsmirror")
			require.Equal(t, readOnly, err != nil)
		}
		require.NoError(t, os.Chmod(dir+"/big", 0))
		_, err := mirror.OpenDir(t.Context(), dir, &mirror.DirOptions{Policy: dirsync.Policy{Report: func(dirsync.Event) {}}})
		require.ErrorIs(t, err, fs.ErrPermission)
	})
}

func TestHowEachChangeIsWritten(t *testing.T) {
	s := open(t, t.TempDir(), mirror.DirOptions{})
	s.flush(s.write("/d/f", "one"))
	first, dir := s.onHost("d/f"), s.onHost("d")
	s.flush(s.AppendFile("/d/f", []byte(" two"), 0), s.Rename("/d", "/e"))
	s.flush(s.AppendFile("/e/f", []byte(" three"), 0), s.Rename("/e/f", "/g"))
	require.True(t, os.SameFile(first, s.onHost("g")) && os.SameFile(dir, s.onHost("e")))
	require.Equal(t, texts{"g": "one two three"}, hosttest.Texts(t, s.dir))

	s.flush(s.write("/g", "whole"))
	require.False(t, os.SameFile(first, s.onHost("g")))

	s.flush(s.write("/g.tmp", "saved"))
	saved := s.onHost("g.tmp")
	s.flush(s.Rename("/g.tmp", "/g"))
	s.flush(s.Link("/g", "/h"))
	s.flush(s.write("/h", "linked"))
	require.True(t, os.SameFile(saved, s.onHost("g")) && os.SameFile(saved, s.onHost("h")))
	require.Equal(t, texts{"g": "linked", "h": "linked"}, hosttest.Texts(t, s.dir))
}

func TestOthersEditsReachWatchers(t *testing.T) {
	s := open(t, t.TempDir(), mirror.DirOptions{})
	names := make(chan string, 100)
	w, err := watch.Watch(t.Context(), s.FS, "/", &watch.Options{Recursive: true}, func(e watch.Event) { names <- e.Name })
	require.NoError(t, err)
	defer w.Close()
	hosttest.Write(t, s.dir, "a/b/f", "text")
	var seen []string
	for !slices.Contains(seen, "a/b/f") {
		select {
		case name := <-names:
			if !slices.Contains(seen, name) && strings.HasPrefix(name, "a") {
				seen = append(seen, name)
			}
		case <-time.After(40 * time.Second):
			t.Fatal("no event")
		}
	}
	require.Equal(t, []string{"a", "a/b", "a/b/f"}, seen)
	file := s.onHost("a/b/f")
	require.NoError(t, s.m.Close())
	after := s.onHost("a/b/f")
	require.True(t, os.SameFile(file, after) && file.ModTime().Equal(after.ModTime()), "it was written back")
}

func TestWhatOthersKeepThereStays(t *testing.T) {
	dir := t.TempDir()
	hosttest.Write(t, dir, "d/.git/HEAD", "ref", "d/f", "f", "both", "1")
	s := open(t, dir, mirror.DirOptions{NoWatch: true})
	hosttest.Write(t, dir, "both", "host")
	s.flush(s.RemoveAll("/d"), s.write("/g", "g"), s.write("/both", "session"))
	require.ElementsMatch(t, []string{"d", "both"}, s.conflicts)
	aside, err := filepath.Glob(dir + "/both.conflict-*")
	require.NoError(t, err)
	require.Len(t, aside, 1)
	require.Equal(t, texts{"d/.git/HEAD": "ref", "g": "g", "both": "session", filepath.Base(aside[0]): "host"}, hosttest.Texts(t, dir))
}

func TestFlushFailsWhileTheDirectoryIsGone(t *testing.T) {
	dir := t.TempDir() + "/dir"
	s := open(t, dir, mirror.DirOptions{})
	s.flush(s.write("/f", "1"))
	require.NoError(t, errors.Join(os.Rename(dir, dir+".away"), s.write("/g", "2")))
	require.ErrorIs(t, s.Flush(t.Context()), dirsync.ErrVanished)
	s.flush(os.Rename(dir+".away", dir))
	require.Equal(t, texts{"f": "1", "g": "2"}, hosttest.Texts(t, dir))
}

func TestOptions(t *testing.T) {
	source, dir := t.TempDir(), t.TempDir()+"/new"
	hosttest.Write(t, source, "f", "from the image")
	image, err := hydrate.ReadDir(t.Context(), source)
	require.NoError(t, err)
	try := func(opts mirror.Options) error {
		_, err := mirror.OpenDir(t.Context(), dir, &mirror.DirOptions{Options: opts, Policy: dirsync.Policy{Report: func(dirsync.Event) {}}})
		return err
	}
	require.ErrorIs(t, try(mirror.Options{MustExist: true}), fs.ErrNotExist)
	require.ErrorIs(t, try(mirror.Options{Roots: []string{"/work"}}), errors.ErrUnsupported)
	require.NoDirExists(t, dir)

	opts := mirror.DirOptions{Options: mirror.Options{Images: []*hydrate.Image{image}}}
	s := open(t, dir, opts)
	require.True(t, s.m.Created())
	require.Equal(t, texts{"f": "from the image"}, hosttest.Texts(t, dir))
	require.NoError(t, errors.Join(s.write("/f", "edited"), s.m.Close()))
	require.NoError(t, open(t, dir, opts).m.Close())
	require.Equal(t, texts{"f": "edited"}, hosttest.Texts(t, dir))
	require.ErrorIs(t, try(mirror.Options{MaxBytes: 3}), syscall.ENOSPC)
}

func TestReservedNamesAreRefused(t *testing.T) {
	s := open(t, t.TempDir(), mirror.DirOptions{})
	s.flush(s.write("/d/f", "text"))
	for _, name := range []string{"/.git", "/d/.GIT", "/.vfsmirror", "/.git. ", "/.g\u200cit", "/.git::$INDEX_ALLOCATION", "/GIT~1."} {
		for _, err := range []error{
			s.write(name, ""), s.write(name+"/hooks/pre-commit", ""), s.Rename("/d/f", name), s.Link("/d/f", name), s.Symlink("d", name),
			s.Apply(memvfs.ChangeSet{Changes: []memvfs.Change{{Op: memvfs.PutFile, Path: name + "/config"}}}),
		} {
			require.ErrorIs(t, err, fs.ErrPermission, name)
			require.ErrorContains(t, err, "IncludeGit")
		}
	}
	require.NoError(t, s.m.Close())
	require.Equal(t, texts{"d/f": "text"}, hosttest.Texts(t, s.dir))
}

func TestNoFlushVouchesForWhatIsLeftAlone(t *testing.T) {
	for name, top := range map[string]string{"/d/excluded/f": "/d", "/dsh/excluded": "/dsh", "/ignored.log": "/ignored.log"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			hosttest.Write(t, dir, ".git/HEAD", "ref", ".gitignore", "*.log")
			s := open(t, dir, mirror.DirOptions{Policy: dirsync.Policy{Exclude: []string{"excluded"}, Gitignore: true}})
			for _, other := range []string{"first", "second"} {
				require.NoError(t, errors.Join(s.write(name, "text"), s.write("/other", other)))
				require.ErrorIs(t, s.Flush(t.Context()), fs.ErrPermission)
				require.Equal(t, texts{".git/HEAD": "ref", ".gitignore": "*.log", "other": other}, hosttest.Texts(t, dir))
			}
			s.flush(s.RemoveAll(top), s.write("/dsh/tmp/scratch", "text"))
			require.NoError(t, s.write(name, "text"))
			require.ErrorContains(t, s.m.Close(), "does not store it")
		})
	}
}

func TestAFileThatBecomesIgnored(t *testing.T) {
	s := open(t, t.TempDir(), mirror.DirOptions{Policy: dirsync.Policy{Gitignore: true, IncludeGit: true}})
	s.flush(s.write("/a.log", "1"), s.write("/.git/HEAD", "ref"))
	s.flush(s.write("/.gitignore", "*.log"))
	require.NoError(t, s.write("/a.log", "2"))
	require.ErrorIs(t, s.Flush(t.Context()), fs.ErrPermission)
	s.flush(s.Remove("/.gitignore"))
	require.Equal(t, texts{".git/HEAD": "ref", "a.log": "2"}, hosttest.Texts(t, s.dir))
}
