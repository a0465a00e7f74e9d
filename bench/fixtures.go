package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const tmpfs = "/dev/shm"

// scratch is a directory on the measured disk that lasts for the whole run, for shared fixtures.
var scratch string

// DiskDir returns an empty directory on the measured disk, removed when the round ends.
func (r *Round) DiskDir() string { return r.tempDir(scratch) }

// TmpfsDir returns an empty directory on tmpfs, removed when the round ends.
func (r *Round) TmpfsDir() string {
	_, err := os.Stat(tmpfs)
	r.Need(err == nil, tmpfs)
	return r.tempDir(tmpfs)
}

func (r *Round) tempDir(parent string) string {
	dir, err := os.MkdirTemp(parent, "vfsmirror-round-")
	r.Check(err)
	r.Cleanup(func() { r.Check(os.RemoveAll(dir)) })
	return dir
}

// GoSrc returns the directory of Go's own source, which must not be changed.
func (r *Round) GoSrc() string {
	dir, err := goSrc()
	r.Check(err)
	return dir
}

var appDir = flag.String("app", "", "take the installed Vite project in `DIR` as the app; without it, its rows are skipped")

// App returns the directory of the app, which must not be changed.
func (r *Round) App() string {
	r.Need(*appDir != "", "-app")
	dir, err := filepath.Abs(*appDir)
	r.Check(err)
	return dir
}

var goSrc = sync.OnceValues(func() (string, error) {
	root, err := output("", "go", "env", "GOROOT")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(filepath.Join(strings.TrimSpace(root), "src"))
})

// Mirrorctl returns the path of a mirrorctl built from this checkout.
func (r *Round) Mirrorctl() string {
	program, err := mirrorctl()
	r.Check(err)
	return program
}

var mirrorctl = sync.OnceValues(func() (string, error) {
	program, err := filepath.Abs(filepath.Join(scratch, "mirrorctl"))
	if err == nil {
		_, err = output("..", "go", "build", "-o", program, "./cmd/mirrorctl")
	}
	return program, err
})

// Command runs a program in dir and returns its output. If it is not installed, the row is skipped.
func (r *Round) Command(dir, program string, args ...string) string {
	_, err := exec.LookPath(program)
	r.Need(err == nil, program)
	out, err := output(dir, program, args...)
	r.Check(err)
	return out
}

func output(dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return string(out), nil
}
