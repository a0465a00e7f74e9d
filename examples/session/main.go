// Session keeps a workspace and a log in a store. Run it again, and it resumes.
//
//	go run ./examples/session
//
// With -follow it keeps appending, so that mirrorctl can be tried on it from another terminal:
//
//	go run ./examples/session -follow
//	go run ./cmd/mirrorctl tail -f session.db /log.jsonl
//	echo hello | go run ./cmd/mirrorctl put session.db /workspace/hello.txt
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/watch"
)

var (
	store  = flag.String("store", "session.db", "the store, which is made if it is missing")
	follow = flag.Bool("follow", false, "keep appending to the log until interrupted")
	every  = flag.Duration("every", time.Second, "the pause between lines with -follow")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	m, err := mirror.Open(ctx, *store, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Close()) }() // Close flushes, and says if it could not
	fsys := m.FS()

	// Each step is safe to repeat, so a run that was killed halfway needs no repair.
	if err := fsys.MkdirAll("/workspace", 0o755); err != nil {
		return err
	}
	logFile, err := fsys.OpenFile("/log.jsonl", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer logFile.Close()
	earlier, err := fsys.ReadFile("/log.jsonl")
	if err != nil {
		return err
	}
	lines := bytes.Count(earlier, []byte("\n"))
	if m.Created() {
		fmt.Printf("created %s\n", *store)
	} else {
		fmt.Printf("resumed %s after log line %d\n", *store, lines)
	}
	if err := fsys.WriteFile("/workspace/last-run.txt", fmt.Appendln(nil, time.Now().Format(time.DateTime)), 0o644); err != nil {
		return err
	}

	watcher, err := watch.Watch(ctx, fsys, "/workspace", &watch.Options{Recursive: true}, func(e watch.Event) {
		fmt.Printf("watcher: %s %q\n", e.Kind, e.Path)
	})
	if err != nil {
		return err
	}
	defer watcher.Close()

	// This call lets mirrorctl work on the session while it runs.
	server, err := live.Serve(m, nil)
	if err != nil {
		return err
	}
	defer server.Close()

	if *follow {
		fmt.Printf("appending until Ctrl-C; try: mirrorctl tail -f %s /log.jsonl\n", *store)
	}
	for more := true; more; more = *follow && pause(ctx) {
		lines++
		if err := appendLine(logFile, lines); err != nil {
			return err
		}
	}
	fmt.Printf("log line %d is durable\n", lines)
	return nil
}

func appendLine(logFile *memvfs.File, number int) error {
	// Writing is a copy in memory.
	if _, err := fmt.Fprintf(logFile, "{\"line\":%d,\"time\":%q}\n", number, time.Now().Format(time.RFC3339)); err != nil {
		return err
	}
	// Once Sync returns, this line and every change before it survive a power cut.
	return logFile.Sync()
}

// pause reports whether to go on.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(*every):
		return true
	}
}
