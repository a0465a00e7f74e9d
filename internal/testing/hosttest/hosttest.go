//go:build unix

// Package hosttest makes and describes directories of the host for tests, with package os alone.
package hosttest

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

// TempDir is t.TempDir for a tree that may have read-only directories.
func TempDir(t testing.TB) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, _ error) error {
			if e != nil && e.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
	})
	return dir
}

// Write writes files, given as pairs of a name and a text, and makes their parents.
func Write(t testing.TB, dir string, namesAndTexts ...string) {
	t.Helper()
	for rest := namesAndTexts; len(rest) > 0; rest = rest[2:] {
		path := filepath.Join(dir, rest[0])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(rest[1]), 0o644))
	}
}

// Sample returns a new directory with all that a tree can hold.
func Sample(t testing.TB) string {
	t.Helper()
	dir := TempDir(t)
	at := func(name string) string { return filepath.Join(dir, name) }
	Write(t, dir, "bin/run", "#!/bin/sh\n", "pkg/__init__.py", "", "locked/deep/file", "text",
		"big", strings.Repeat("0123456789", 500_000), "zeros", "a"+strings.Repeat("\x00", 1<<20)+"z",
		"\u00e9", "composed", "e\u0301", "decomposed", "\xff", "no UTF-8", "new\nline", "",
		strings.Repeat("long/", 40)+strings.Repeat("n", 255), "far down")
	require.NoError(t, os.Mkdir(at("empty"), 0o755))
	require.NoError(t, os.Link(at("bin/run"), at("locked/same")))
	require.NoError(t, os.Symlink("../bin/run", at("pkg/link")))
	require.NoError(t, os.Symlink("/no/such/\xfe", at("dangling")))
	for name, mode := range map[string]fs.FileMode{
		"bin/run": 0o755, "locked/deep/file": 0o400, "locked/deep": 0o500, "locked": 0o555, "empty": 0o777 | fs.ModeSticky, ".": 0o750,
	} {
		require.NoError(t, os.Chmod(at(name), mode))
	}
	when := time.Unix(1_600_000_000, 123_456_789)
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		when = when.Add(time.Second + 1)
		times := []unix.Timespec{unix.NsecToTimespec(when.UnixNano()), unix.NsecToTimespec(when.UnixNano())}
		return unix.UtimesNanoAt(unix.AT_FDCWD, path, times, unix.AT_SYMLINK_NOFOLLOW)
	}))
	return dir
}

// Describe maps each path in dir to its mode, mtime, content and first name. It leaves out .vfsmirror.
func Describe(t testing.TB, dir string) map[string]string {
	t.Helper()
	first := make(map[uint64]string)
	return walk(t, dir, func(name string, info fs.FileInfo, text string) string {
		ino := info.Sys().(*syscall.Stat_t).Ino
		if first[ino] == "" {
			first[ino] = name
		}
		return fmt.Sprintf("%v %d %d:%x %q", info.Mode(), info.ModTime().UnixNano(), len(text), crc32.ChecksumIEEE([]byte(text)), first[ino])
	})
}

// Texts maps each file in dir to its text, and each symlink to "-> TARGET". It leaves out .vfsmirror.
func Texts(t testing.TB, dir string) map[string]string {
	t.Helper()
	texts := make(map[string]string)
	walk(t, dir, func(name string, info fs.FileInfo, text string) string {
		if !info.IsDir() {
			texts[name] = text
		}
		return ""
	})
	return texts
}

func walk(t testing.TB, dir string, describe func(name string, info fs.FileInfo, text string) string) map[string]string {
	t.Helper()
	all := make(map[string]string)
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(dir, path)
		var text string
		switch {
		case name == ".vfsmirror":
			return fs.SkipDir
		case info.Mode().IsRegular():
			var data []byte
			data, err = os.ReadFile(path)
			text = string(data)
		case info.Mode().Type() == fs.ModeSymlink:
			text, err = os.Readlink(path)
			text = "-> " + text
		}
		all[name] = describe(name, info, text)
		return err
	}))
	return all
}

// Allocated is the number of bytes that a file takes on disk.
func Allocated(t testing.TB, path string) int64 {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Sys().(*syscall.Stat_t).Blocks * 512
}

// Run runs a program in dir, which must succeed, and returns its output.
func Run(t testing.TB, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%q: %s", argv, out)
	return string(out)
}

// AsUser runs a top-level test as an ordinary user: here, or if this is root, in a copy of the
// test binary that runs as nobody.
func AsUser(t *testing.T, test func()) {
	if os.Getuid() != 0 {
		test()
		return
	}
	home, err := os.MkdirTemp("", "as-user")
	require.NoError(t, err)
	defer os.RemoveAll(home)
	require.NoError(t, os.Chmod(home, 0o777))
	self, err := os.Executable()
	require.NoError(t, err)
	Run(t, home, "cp", self, "test")
	require.NoError(t, os.Chmod(filepath.Join(home, "test"), 0o755))
	cmd := exec.Command("./test", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = home, append(os.Environ(), "TMPDIR="+home, "HOME="+home, "GOCOVERDIR="+home)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
}

// Umask sets the process's umask until the test ends.
func Umask(t testing.TB, mask int) {
	old := syscall.Umask(mask)
	t.Cleanup(func() { syscall.Umask(old) })
}

// IsolateGit gives git, until the test ends, a user of its own, and returns the path of that user's settings.
func IsolateGit(t testing.TB) string {
	t.Helper()
	testenv.NeedPrograms(t, "git")
	home := t.TempDir()
	Write(t, home, ".gitconfig", "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n")
	for name, value := range map[string]string{"HOME": home, "XDG_CONFIG_HOME": home, "GIT_CONFIG_NOSYSTEM": "1", "GIT_EDITOR": "true"} {
		t.Setenv(name, value)
	}
	return home + "/.gitconfig"
}

// ForgetGitSettings keeps the settings and the global ignore file of whoever runs the tests out of them.
func ForgetGitSettings() {
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Unsetenv("GIT_CONFIG_GLOBAL")
	os.Setenv("HOME", os.DevNull)
	os.Setenv("XDG_CONFIG_HOME", os.DevNull)
}
