//go:build js

package main

import (
	"fmt"
	"syscall/js"
	"time"

	"github.com/vfsmirror/vfsmirror/hydrate"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// imagesFrom reads a list of { tar, at } and of { entries }.
func imagesFrom(list js.Value) ([]*hydrate.Image, error) {
	images := make([]*hydrate.Image, list.Length())
	for i := range images {
		layer := list.Index(i)
		if entries := layer.Get("entries"); entries.Truthy() {
			images[i] = hydrate.NewImage(changesFrom(entries))
			continue
		}
		image, err := hydrate.ReadTar(readerOf(layer.Get("tar")))
		if err != nil {
			return nil, fmt.Errorf("image %d: %w", i, err)
		}
		images[i] = image.At(layer.Get("at").String())
	}
	return images, nil
}

func changesFrom(entries js.Value) []memvfs.Change {
	changes := make([]memvfs.Change, entries.Length())
	for i := range changes {
		entry := entries.Index(i)
		mode := posix.ModeFromBits(uint32(entry.Get("mode").Int()))
		mtime := timeOf(entry.Get("mtimeMs").Float() / float64(time.Second.Milliseconds()))
		change := memvfs.Change{Path: entry.Get("path").String(), Meta: memvfs.NewMeta(mode, mtime)}
		switch entry.Get("kind").String() {
		case "mkdir":
			change.Op = memvfs.PutDir
		case "symlink":
			change.Op = memvfs.PutSymlink
			change.Target = entry.Get("target").String()
		default:
			change.Op = memvfs.PutFile
			change.Content = contentFrom(entry.Get("bytes"))
		}
		changes[i] = change
	}
	return changes
}
