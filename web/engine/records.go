//go:build js

package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// offered is the content of the record that each listener is busy with. The store keeps it so long.
var offered = make(map[int]memvfs.Content)

func init() {
	methods["subscribe"] = subscribe
	methods["readRecord"] = readRecord
}

func subscribe(args js.Value) (any, error) {
	listener := args.Get("listener")
	ctx, cancel := context.WithCancel(current.ctx)
	opts := &memvfs.SubscribeOptions{Path: args.Get("path").String(), Existing: args.Get("existing").Truthy()}
	s, err := current.fsys.Subscribe(func(c memvfs.Commit) {
		// The host reports what a subscriber throws, so these fail only once it has gone.
		if c.Overflow {
			_, _ = ask(ctx, listener, object{"kind": "overflow"})
		}
		for i := range c.Records {
			if offer(ctx, listener, c.Seq, &c.Records[i]) != nil {
				return
			}
		}
	}, opts)
	if err != nil {
		cancel()
		return nil, err
	}
	stops[listener.Int()] = func() {
		cancel()
		s.Close()
	}
	return nil, nil
}

// offer returns once the listener is done with a record.
func offer(ctx context.Context, listener js.Value, seq uint64, r *memvfs.Record) error {
	offered[listener.Int()] = r.Content
	defer delete(offered, listener.Int())
	_, err := ask(ctx, listener, recordTo(seq, r))
	return err
}

func recordTo(seq uint64, r *memvfs.Record) object {
	o := object{
		"kind": r.Kind.String(), "seq": seq, "path": r.Path, "ino": r.Ino, "parentIno": r.Parent, "mode": modeOf(r.Mode) & 0o7777,
		"mtimeMs": millis(r.Mtime), "ctimeMs": millis(r.Ctime), "entryChanged": r.EntryChanged, "moved": r.Moved,
	}
	if r.From != "" {
		o["from"] = r.From
	}
	switch r.Kind {
	case memvfs.KindWrite:
		o["size"] = r.Content.Size()
		o["changed"] = object{"offset": r.Changed.Off, "length": r.Changed.Len}
		if offset, appended := r.AppendOffset(); appended {
			o["appendOffset"] = offset
		}
	case memvfs.KindSymlink:
		o["target"] = r.Target
	}
	return o
}

// millis rounds as a Stats does.
func millis(nanos int64) float64 { return float64(nanos/1e9)*1e3 + float64(nanos%1e9)/1e6 }

// readRecord fills the array "into" from the offset "at" of the record that "listener" has.
func readRecord(args js.Value) (any, error) {
	content, ok := offered[args.Get("listener").Int()]
	if !ok {
		return nil, fs.ErrClosed
	}
	into, at := args.Get("into"), intFrom(args.Get("at"))
	for into.Length() > 0 {
		buf := scratch[:min(into.Length(), len(scratch))]
		n, err := content.ReadAt(buf, at)
		if n == 0 || (err != nil && !errors.Is(err, io.EOF)) {
			return nil, err
		}
		js.CopyBytesToJS(into, buf[:n])
		into = into.Call("subarray", n)
		at += int64(n)
	}
	return nil, nil
}
