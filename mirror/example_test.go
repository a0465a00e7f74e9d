package mirror_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/vfsmirror/vfsmirror/mirror"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	for _, line := range []string{"first\n", "second\n"} {
		m, err := mirror.Open(context.Background(), filepath.Join(dir, "session.db"), nil)
		check(err)
		f, err := m.FS().OpenFile("/log.jsonl", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
		check(err)
		_, err = f.WriteString(line) // memory speed
		check(err)
		check(f.Sync()) // durable

		all, err := m.FS().ReadFile("/log.jsonl")
		check(err)
		fmt.Printf("new: %v, log: %q\n", m.Created(), all)
		check(m.Close())
	}
	// Output:
	// new: true, log: "first\n"
	// new: false, log: "first\nsecond\n"
}

func ExampleMirror_Restore() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	ctx := context.Background()
	m, err := mirror.Open(ctx, filepath.Join(dir, "session.db"), nil)
	check(err)
	defer m.Close()

	check(m.FS().WriteFile("/main.go", []byte("package main\n"), 0o644))
	_, err = m.CreateSnapshot(ctx, "good")
	check(err)
	check(m.FS().Remove("/main.go"))

	restored, err := m.Restore(ctx, "good", nil)
	check(err)
	for _, d := range restored.Differences {
		fmt.Println(d.Kind, d.Path())
	}
	// Output: added /main.go
}
