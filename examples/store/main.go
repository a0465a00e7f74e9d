// Command store keeps a session in a store of its own making, the file tree.gob. Each run adds a
// line to a log and prints that log.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/vfsmirror/vfsmirror/mirror"
)

func main() {
	m, err := mirror.OpenStore(context.Background(), newFileStore("tree.gob"), nil)
	if err != nil {
		log.Fatal(err)
	}
	line := fmt.Sprintln("run at", time.Now().Format(time.DateTime))
	if err := m.FS().AppendFile("/log", []byte(line), 0o644); err != nil {
		log.Fatal(err)
	}
	text, err := m.FS().ReadFile("/log")
	if err != nil {
		log.Fatal(err)
	}
	os.Stdout.Write(text)
	if err := m.Close(); err != nil {
		log.Fatal(err)
	}
}
