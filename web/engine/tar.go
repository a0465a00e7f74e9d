//go:build js

package main

import (
	"bufio"
	"io"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
)

// exportPiece is how much of an archive the host gets at a time.
const exportPiece = 256 << 10

func init() {
	methods["import"] = importTar
	methods["export"] = exportTar
}

// An exchange is an archive on its way from or to a listener. Each question to that, and the result
// of the whole, tells the progress so far.
type exchange struct {
	listener       js.Value
	entries, bytes int64
	skipped        []any
	rest           io.Reader // of the last piece that came
}

func (e *exchange) options() transfer.Options {
	return transfer.Options{
		Progress: func(entries, bytes int64) { e.entries, e.bytes = entries, bytes },
		Skipped:  func(path, what string) { e.skipped = append(e.skipped, []any{path, what}) },
	}
}

func (e *exchange) report() object {
	skipped := e.skipped
	e.skipped = nil
	return object{"entries": e.entries, "bytes": e.bytes, "skipped": skipped}
}

// Read asks for pieces until the answer is null.
func (e *exchange) Read(buf []byte) (int, error) {
	for {
		if e.rest != nil {
			if n, err := e.rest.Read(buf); err == nil {
				return n, nil
			}
		}
		piece, err := ask(current.ctx, e.listener, e.report())
		if err != nil {
			return 0, err
		}
		if piece.IsNull() {
			return 0, io.EOF
		}
		e.rest = readerOf(piece)
	}
}

func (e *exchange) Write(data []byte) (int, error) {
	question := e.report()
	question["piece"] = bytesTo(data)
	if _, err := ask(current.ctx, e.listener, question); err != nil {
		return 0, err
	}
	return len(data), nil
}

func importTar(args js.Value) (any, error) {
	e := &exchange{listener: args.Get("listener")}
	err := transfer.ImportTar(current.ctx, transfer.Tree{FS: current.fsys}.Apply, drainingReader{e}, args.Get("path").String(), e.options())
	return e.report(), err
}

func exportTar(args js.Value) (any, error) {
	e := &exchange{listener: args.Get("listener")}
	opts := e.options()
	opts.IncludeGit = args.Get("includeGit").Truthy()
	opts.ExactModes = args.Get("exactModes").Truthy()
	pieces := bufio.NewWriterSize(e, exportPiece)
	if err := transfer.Export(current.ctx, current.fsys, args.Get("path").String(), transfer.ToPlainTar(pieces), opts); err != nil {
		return nil, err
	}
	err := pieces.Flush()
	return e.report(), err
}
