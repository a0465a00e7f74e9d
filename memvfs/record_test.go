package memvfs_test

import (
	"errors"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// withFile opens name and passes it to use.
func withFile(fsys *memvfs.FS, name string, flag int, use func(*memvfs.File) error) error {
	f, err := fsys.OpenFile(name, flag, 0o644)
	if err != nil {
		return err
	}
	defer f.Close()
	if use == nil {
		return nil
	}
	return use(f)
}

func writeAt(off int64, data string) func(*memvfs.File) error {
	return func(f *memvfs.File) error {
		_, err := f.WriteAt([]byte(data), off)
		return err
	}
}

func TestRecordTable(t *testing.T) {
	type FS = memvfs.FS
	data := []byte("hello")
	for name, c := range map[string]struct {
		do   func(*FS) error
		want string
	}{
		"WriteFile, new":       {func(s *FS) error { return s.WriteFile("/n", data, 0) }, "W+ /n"},
		"AppendFile, new":      {func(s *FS) error { return s.AppendFile("/n", data, 0) }, "W+ /n"},
		"Create, new":          {func(s *FS) error { return withFile(s, "/n", os.O_CREATE|os.O_TRUNC, nil) }, "W+ /n"},
		"O_CREATE, existing":   {func(s *FS) error { return withFile(s, "/f", os.O_CREATE|os.O_RDWR, nil) }, ""},
		"WriteFile, existing":  {func(s *FS) error { return s.WriteFile("/f", data, 0) }, "W /f 0-5"},
		"O_TRUNC":              {func(s *FS) error { return withFile(s, "/f", os.O_TRUNC|os.O_RDWR, nil) }, "W /f 0-2"},
		"Truncate":             {func(s *FS) error { return s.Truncate("/f", 9) }, "W /f 2-9"},
		"Truncate, same size":  {func(s *FS) error { return s.Truncate("/f", 2) }, ""},
		"AppendFile":           {func(s *FS) error { return s.AppendFile("/f", data, 0) }, "W /f append at 2"},
		"AppendFile, nothing":  {func(s *FS) error { return s.AppendFile("/f", nil, 0) }, ""},
		"WriteAt, at the end":  {func(s *FS) error { return withFile(s, "/f", os.O_RDWR, writeAt(2, "x")) }, "W /f append at 2"},
		"WriteAt, inside":      {func(s *FS) error { return withFile(s, "/f", os.O_RDWR, writeAt(1, "xy")) }, "W /f 1-3"},
		"WriteAt, past a hole": {func(s *FS) error { return withFile(s, "/f", os.O_RDWR, writeAt(7, "x")) }, "W /f 7-8"},
		"write, two names":     {func(s *FS) error { return s.WriteFile("/one", data, 0) }, "W /two 0-5, W /one 0-5"},
		"Chmod, two names":     {func(s *FS) error { return s.Chmod("/one", 0) }, "chmod /two, chmod /one"},
		"Chmod, the top":       {func(s *FS) error { return s.Chmod("/", 0) }, "chmod /"},
		"Chmod, same mode":     {func(s *FS) error { return s.Chmod("/f", 0o644) }, ""},
		"Chtimes":              {func(s *FS) error { return s.Chtimes("/l", time.Time{}, time.Unix(1, 0)) }, "chmod /d"},
		"Chtimes, no time":     {func(s *FS) error { return s.Chtimes("/f", time.Unix(1, 0), time.Time{}) }, ""},
		"Lchtimes":             {func(s *FS) error { return s.Lchtimes("/l", time.Time{}, time.Unix(1, 0)) }, "chmod /l"},
		"Link":                 {func(s *FS) error { return s.Link("/f", "/n") }, "W+ /n"},
		"Symlink":              {func(s *FS) error { return s.Symlink("f", "/n") }, "symlink /n"},
		"through a symlink":    {func(s *FS) error { return s.WriteFile("l/./n", data, 0) }, "W+ /d/n"},
		"Rename":               {func(s *FS) error { return s.Rename("/f", "/n") }, "remove /f, W+ /n from /f"},
		"Rename, replacing":    {func(s *FS) error { return s.Rename("/f", "/one") }, "remove /f, W+ /one from /f"},
		"Rename, onto itself":  {func(s *FS) error { return s.Rename("/d", "/d") }, ""},
		"Rename, onto a link":  {func(s *FS) error { return s.Rename("/one", "/two") }, ""},
		"Remove":               {func(s *FS) error { return s.Remove("/f") }, "remove /f"},
		"RemoveAll":            {func(s *FS) error { return s.RemoveAll("/d") }, "remove /d"},
		"RemoveAll, missing":   {func(s *FS) error { return s.RemoveAll("/n") }, ""},
		"MkdirAll":             {func(s *FS) error { return s.MkdirAll("/d/x/y", 0) }, "mkdir /d/x, mkdir /d/x/y"},
		"MkdirAll, existing":   {func(s *FS) error { return s.MkdirAll("/d/e", 0) }, ""},
		"Rename, a directory": {
			func(s *FS) error { return s.Rename("/d", "/n") },
			"remove /d, mkdir /n from /d, mkdir /n/e from /d/e, W+ /n/e/g from /d/e/g, symlink /n/s from /d/s",
		},
		"write, no name left": {
			func(s *FS) error {
				return withFile(s, "/f", os.O_RDWR, func(f *memvfs.File) error {
					return errors.Join(s.Remove("/f"), writeAt(0, "x")(f), f.Chmod(0))
				})
			},
			"remove /f",
		},
		"write, after a move": {
			func(s *FS) error {
				return withFile(s, "/d/e/g", os.O_RDWR, func(f *memvfs.File) error {
					return errors.Join(s.Rename("/d/e", "/n"), writeAt(0, "x")(f))
				})
			},
			"remove /d/e, mkdir /n from /d/e, W+ /n/g from /d/e/g; W /n/g 0-1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			sink := &recorder{}
			fsys := newTree(t, &memvfs.Options{Sink: sink}, "/f", "/one", "/two => /one", "/d/e/g", "/d/s -> e", "/l -> d")
			sink.take()
			require.NoError(t, c.do(fsys))
			assert.Equal(t, c.want, summary(sink.take()...))
		})
	}
}

func TestRecordKeepsItsContent(t *testing.T) {
	sink := &recorder{}
	fsys := newTree(t, &memvfs.Options{Sink: sink})
	buf := []byte("ab")
	require.NoError(t, fsys.WriteFile("/f", buf, 0o644))
	copy(buf, "cd")
	require.NoError(t, fsys.AppendFile("/f", buf, 0))
	copy(buf, "ef")
	require.NoError(t, fsys.AppendFile("/f", buf, 0))
	require.NoError(t, withFile(fsys, "/f", os.O_RDWR, writeAt(1, "X")))
	clear(must(fsys.ReadFile("/f")))
	var versions []string
	for _, c := range sink.take() {
		versions = append(versions, string(must(c.Records[0].Content.Bytes())))
	}
	assert.Equal(t, []string{"ab", "abcd", "abcdef", "aXcdef"}, versions)
}

func TestOriginMarksCommits(t *testing.T) {
	sink := &recorder{}
	fsys := newTree(t, &memvfs.Options{Sink: sink})
	require.NoError(t, withFile(fsys.WithOrigin("me"), "/f", os.O_CREATE|os.O_RDWR, writeAt(0, "x")))
	require.NoError(t, fsys.Remove("/f"))
	var origins []any
	for _, c := range sink.take() {
		origins = append(origins, c.Origin)
	}
	assert.Equal(t, []any{"me", "me", nil}, origins)
}

func TestFlushReachesTheSink(t *testing.T) {
	sink := &recorder{}
	fsys := newTree(t, &memvfs.Options{Sink: sink}, "/f")
	for _, flushErr := range []error{nil, syscall.EIO} {
		sink.flushErr, sink.flushes = flushErr, 0
		assert.ErrorIs(t, fsys.Flush(t.Context()), flushErr)
		assert.ErrorIs(t, withFile(fsys, "/f", os.O_RDONLY, (*memvfs.File).Sync), flushErr)
		assert.ErrorIs(t, withFile(fsys, "/", os.O_RDONLY, (*memvfs.File).Datasync), flushErr)
		assert.ErrorIs(t, withFile(fsys, "/f", os.O_RDWR|os.O_SYNC, writeAt(0, "x")), flushErr)
		assert.NoError(t, withFile(fsys, "/f", os.O_RDWR, writeAt(0, "x")))
		assert.Equal(t, 4, sink.flushes)
	}
}

type throttle struct {
	recorder
	err error
}

func (s *throttle) Admit() error { return s.err }

func TestThrottleLetsRemovalsThrough(t *testing.T) {
	sink := &throttle{}
	fsys := newTree(t, &memvfs.Options{Sink: sink}, "/f", "/d/g")
	sink.err = syscall.ENOSPC
	assertErrno(t, syscall.ENOSPC, fsys.WriteFile("/f", nil, 0))
	assertErrno(t, syscall.ENOSPC, fsys.AppendFile("/f", []byte("x"), 0))
	assertErrno(t, syscall.ENOSPC, withFile(fsys, "/f", os.O_RDWR, writeAt(0, "x")))
	assertErrno(t, syscall.ENOSPC, fsys.Mkdir("/n", 0))
	assert.NoError(t, errors.Join(fsys.Truncate("/f", 0), fsys.Remove("/f"), fsys.RemoveAll("/d")))
}
