package memvfs_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	fsys := memvfs.New(nil)
	check(fsys.MkdirAll("/logs", 0o755))
	f, err := fsys.OpenFile("/logs/today", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	check(err)
	defer f.Close()

	check(fsys.Rename("/logs/today", "/logs/yesterday"))
	_, err = f.WriteString("a handle follows its file")
	check(err)
	data, err := fsys.ReadFile("/logs/yesterday")
	check(err)
	fmt.Println(string(data))

	_, err = fsys.Stat("/logs/today")
	fmt.Println(errors.Is(err, fs.ErrNotExist))
	// Output:
	// a handle follows its file
	// true
}

func ExampleFS_Subscribe() {
	fsys := memvfs.New(nil)
	commits := make(chan memvfs.Commit)
	sub, err := fsys.Subscribe(func(c memvfs.Commit) { commits <- c }, &memvfs.SubscribeOptions{Path: "/src"})
	check(err)
	defer sub.Close()

	check(fsys.WriteFile("/elsewhere", nil, 0o644))
	check(fsys.Mkdir("/src", 0o755))
	check(fsys.WriteFile("/src/a", []byte("one"), 0o644))
	check(fsys.Rename("/src/a", "/src/b"))
	for range 3 {
		c := <-commits
		for _, r := range c.Records {
			fmt.Println(c.Seq, r.Kind, r.Path)
		}
	}
	// Output:
	// 2 mkdir /src
	// 3 write /src/a
	// 4 remove /src/a
	// 4 write /src/b
}

func ExampleFS_Apply() {
	fsys := memvfs.New(nil)
	meta := memvfs.NewMeta(0o644, time.Now())
	set := memvfs.ChangeSet{Root: "/app", Changes: []memvfs.Change{
		{Op: memvfs.PutFile, Path: "v2/config", Meta: meta, Content: memvfs.NewContent([]byte("new"))},
		{Op: memvfs.PutSymlink, Path: "current", Meta: meta, Target: "v2"},
		{Op: memvfs.Delete, Path: "../etc"},
	}}
	fmt.Println(fsys.Apply(set))
	fmt.Println(fsys.Usage().Entries, "entries")

	set.Changes = set.Changes[:2]
	check(fsys.Apply(set))
	data, err := fsys.ReadFile("/app/current/config")
	check(err)
	fmt.Println(string(data))
	// Output:
	// apply ../etc: path leads outside the root
	// 0 entries
	// new
}

func ExampleFS_WithGuard() {
	fsys := memvfs.New(nil)
	check(fsys.Mkdir("/work", 0o755))
	view := fsys.WithGuard(func(access memvfs.Access, path string) error {
		if access == memvfs.Write && !memvfs.Within(path, "/work") {
			return syscall.EACCES
		}
		return nil
	})

	fmt.Println(view.Symlink("/", "/work/out"))
	fmt.Println(errors.Is(view.WriteFile("/work/out/f", nil, 0o644), fs.ErrPermission))
	// Output:
	// <nil>
	// true
}

func ExampleFS_Freeze() {
	fsys := memvfs.New(nil)
	check(fsys.WriteFile("/f", []byte("before"), 0o644))
	frozen, err := fsys.Freeze()
	check(err)
	defer frozen.Close()

	check(fsys.WriteFile("/f", []byte("after"), 0o644))
	data, err := fs.ReadFile(frozen.DirFS("/"), "f")
	check(err)
	fmt.Println(string(data))
	// Output: before
}

// byteCounter is a sink that only counts.
type byteCounter struct{ written int64 }

func (s *byteCounter) Record(c memvfs.Commit) {
	for _, r := range c.Records {
		s.written += r.Changed.Len
	}
}

func (s *byteCounter) Flush(context.Context) error {
	fmt.Println("flush after", s.written, "bytes")
	return nil
}

func ExampleVfsMutationSink() {
	fsys := memvfs.New(&memvfs.Options{Sink: &byteCounter{}})
	f, err := fsys.Create("/f")
	check(err)
	defer f.Close()
	_, err = f.WriteString("hello")
	check(err)
	check(f.Sync())
	// Output: flush after 5 bytes
}
