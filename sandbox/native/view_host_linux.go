package native

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// ownDirs are those of which each program has its own.
var ownDirs = []string{"/proc", "/dev", "/tmp", HomeDir, SessionDir}

// addSystem adds the host's system directories, and a /proc and /dev of the program's own.
func (v *view) addSystem() error {
	for _, dir := range systemDirs {
		source, err := os.Readlink(dir)
		switch {
		case err == nil:
			v.add(mount{kind: symlink, target: dir, source: source})
		case !errors.Is(err, fs.ErrNotExist):
			v.add(mount{kind: fromHost, target: dir, access: read})
		}
	}
	v.add(mount{kind: procDir, target: "/proc", access: read})
	v.add(mount{kind: devDir, target: "/dev", access: devices})
	if home, err := realPath(os.Getenv("HOME")); err == nil && filepath.IsAbs(os.Getenv("HOME")) {
		v.hide(home)
	}
	return v.addUser()
}

// addUser replaces the list of users. Java and ssh find the home directory there, not in $HOME.
func (v *view) addUser() error {
	if _, err := os.Stat("/etc/passwd"); err != nil {
		return nil // there is no place to mount it
	}
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer w.Close()
	v.add(mount{kind: fromData, target: "/etc/passwd", access: read, file: r})
	_, err = fmt.Fprintf(w, "%s:x:%d:%d::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", userName(), os.Geteuid(), os.Getegid(), HomeDir)
	return err
}

// shows reports whether the program sees the host's file at this real path.
func (v *view) shows(name string) bool {
	m, ok := v.innermost(name)
	return ok && m.kind == fromHost
}

// hide covers a directory of the host, if it lies within one that is shown.
func (v *view) hide(dir string) {
	if v.shows(dir) && v.shows(filepath.Dir(dir)) {
		v.add(mount{kind: emptyDir, target: dir})
	}
}

// addHost adds the paths that were asked for, and hides the sessions in all that is shown.
func (v *view) addHost(host Host) error {
	for _, name := range host.ReadOnly {
		if err := v.grant(name, read); err != nil {
			return err
		}
	}
	for _, name := range host.ReadWrite {
		if err := v.grant(name, share); err != nil {
			return err
		}
	}
	if host.Network {
		for _, name := range networkFiles() {
			real, err := realPath(name)
			if err == nil && !v.shows(real) {
				_ = v.grant(name, read) // a setting that leads nowhere is the program's to report
			}
		}
	}
	for _, dir := range v.hidden {
		if slices.Contains(systemDirs, dir) {
			return fmt.Errorf("sessions cannot be kept in %s itself, which every program sees", dir)
		}
		v.hide(dir)
	}
	v.hideMountedSessions()
	for _, given := range slices.Sorted(maps.Keys(v.aliases)) {
		if m, ok := v.innermost(given); !ok || m.target == "/tmp" {
			v.add(mount{kind: symlink, target: given, source: v.aliases[given]})
		}
	}
	return nil
}

// hideMountedSessions covers those that lie in what is shown. One that is dead, or another user's,
// can be neither read nor covered.
func (v *view) hideMountedSessions() {
	for _, dir := range hostdir.MountedSessions() {
		if v.shows(dir) && onFUSE(dir) && unix.Access(dir, unix.F_OK) == nil {
			v.hide(dir)
		}
	}
}

// grant shows a path of the host. If it leads through symlinks, both of its names work.
func (v *view) grant(name string, access access) error {
	if name == "" {
		return errors.New("a path of the host is empty")
	}
	given, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	real, err := filepath.EvalSymlinks(given)
	if err != nil {
		return fmt.Errorf("cannot open %s: %w", name, err)
	}
	if slices.Contains(v.hidden, real) {
		return fmt.Errorf("cannot open %s: sessions are kept there; name something inside it instead", name)
	}
	for _, own := range ownDirs {
		if memvfs.Within(own, real) || own != "/tmp" && memvfs.Within(real, own) {
			return fmt.Errorf("cannot open %s: programs have their own %s", name, own)
		}
	}
	v.add(mount{kind: fromHost, target: real, access: access})
	v.aliases[given] = real
	return nil
}

// findHidden looks for a program as the host would. If it finds one that the view hides, it
// returns what to tell the user.
func (v *view) findHidden(program, searchPath string) (advice string) {
	candidates := []string{program}
	if filepath.Base(program) == program {
		candidates = nil
		for _, dir := range filepath.SplitList(searchPath) {
			candidates = append(candidates, filepath.Join(dir, program))
		}
	}
	for _, name := range candidates {
		if !filepath.IsAbs(name) || !isProgram(name) {
			continue
		}
		flags := v.flagsToShow(name)
		if flags == "" {
			return ""
		}
		return fmt.Sprintf("the host's %s is hidden; to use it, add%s", name, flags)
	}
	return ""
}

// flagsToShow returns the flags that would show a program, and the one that it is a symlink to.
func (v *view) flagsToShow(program string) (flags string) {
	dir, _ := realPath(filepath.Dir(program))
	real, _ := realPath(program)
	var added string
	for _, name := range []string{filepath.Join(dir, filepath.Base(program)), real} {
		if v.shows(name) || added != "" && memvfs.Within(name, added) {
			continue
		}
		added = v.toolchainOf(name)
		flags += " --ro " + shellQuote(added)
	}
	return flags
}

// toolchainOf guesses what a program needs: the directory above its bin, unless that has much else,
// or keys as ~/.cargo does.
func (v *view) toolchainOf(program string) string {
	home := os.Getenv("HOME")
	tooWide := append([]string{"/", "/opt", home, filepath.Join(home, ".local"), filepath.Join(home, ".cargo")}, v.hidden...)
	dir := filepath.Dir(program)
	above := filepath.Dir(dir)
	switch {
	case slices.Contains(tooWide, dir):
		return program
	case slices.Contains([]string{"bin", "sbin", "shims"}, filepath.Base(dir)) && !slices.Contains(tooWide, above):
		return above
	}
	return dir
}

// hiddenOnPath returns the directories of a PATH that the host has and the view lacks.
func (v *view) hiddenOnPath(searchPath string) (dirs []string) {
	for _, dir := range filepath.SplitList(searchPath) {
		real, err := filepath.EvalSymlinks(dir)
		if err == nil && filepath.IsAbs(dir) && !v.shows(real) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
