package dirsync_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	home, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(home)
	m, err := mirror.Open(ctx, filepath.Join(home, "session.db"), nil)
	check(err)
	defer m.Close()

	checkout := filepath.Join(home, "checkout")
	s, err := dirsync.Open(ctx, m, checkout, &dirsync.Options{
		Policy: dirsync.Policy{Report: func(e dirsync.Event) { fmt.Println(e) }},
	})
	check(err)
	defer s.Close()
	check(m.FS().WriteFile("/agent.txt", []byte("from the session\n"), 0o644))
	check(os.WriteFile(filepath.Join(checkout, "editor.txt"), []byte("from the host\n"), 0o644))
	check(s.Sync(ctx))
	// Output:
	// added "agent.txt" in the directory
	// added "editor.txt" in the session
}
