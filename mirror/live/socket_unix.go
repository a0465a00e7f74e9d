//go:build unix

package live

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const (
	errRefused   = syscall.ECONNREFUSED
	shortTempDir = "/tmp" // $TMPDIR may itself be longer than a socket address
)

// reserveFor lets only the store's owner use a socket.
func reserveFor(store, socket string) error {
	info, err := os.Stat(store)
	if err != nil {
		return err
	}
	// Whoever owns the store's directory could swap in a symlink, to be given any file by root.
	dir, err := os.OpenRoot(filepath.Dir(socket))
	if err != nil {
		return err
	}
	defer dir.Close()
	if os.Geteuid() == 0 {
		if err := dir.Lchown(filepath.Base(socket), ownerOf(info), -1); err != nil {
			return err
		}
	}
	return dir.Chmod(filepath.Base(socket), 0o600)
}

// checkMaker refuses a socket that a stranger put beside the store, as anyone can in /tmp.
func checkMaker(store string, socket fs.FileInfo) error {
	info, err := os.Stat(store)
	if err != nil {
		return err
	}
	if uid := ownerOf(socket); uid != ownerOf(info) && uid != os.Geteuid() {
		return fmt.Errorf("%s belongs to user %d, who does not own the store: %w", socketPath(store), uid, fs.ErrPermission)
	}
	return nil
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
