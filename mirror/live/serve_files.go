package live

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// info sends its header first. That shows that the owner is awake, even while the store is busy.
func (q *request) info() error {
	q.willSend(protocol.JSON)
	if err := q.sendHeader(); err != nil {
		return err
	}
	info, _ := q.session.Info(q.ctx)
	return json.NewEncoder(q).Encode(encodeInfo(info))
}

func (q *request) stat() error {
	listing, err := q.session.List(q.ctx, q.operand, Query{Follow: q.flag("follow"), At: q.query.Get("at")})
	if err != nil {
		return err
	}
	listing.Close()
	q.setVersion(versionOf(&listing.Entries[0]))
	return q.reply(protocol.NewEntry(&listing.Entries[0]))
}

func (q *request) setVersion(v memvfs.Version) { q.w.Header().Set("ETag", `"`+protocol.Tag(v)+`"`) }

// hold lists the operand, and keeps its content for as long as the client reads.
func (q *request) hold(depth int) ([]memvfs.Entry, *transfer.Lease, error) {
	listing, err := q.session.List(q.ctx, q.operand, Query{Depth: depth, Follow: true, At: q.query.Get("at")})
	if err != nil {
		return nil, nil, err
	}
	return listing.Entries, transfer.NewLease(q.session.opts.StallLimit, listing.Close), nil
}

func (q *request) read() error {
	entries, lease, err := q.hold(0)
	if err != nil {
		return err
	}
	defer lease.End()
	e := &entries[0]
	if e.Mode.IsDir() {
		return &fs.PathError{Op: "read", Path: q.operand, Err: syscall.EISDIR}
	}
	q.willSend(protocol.Bytes)
	q.setVersion(versionOf(e))
	out := &fileWriter{request: q, lease: lease, file: e.Content}
	http.ServeContent(out, q.Request, "", time.Time{}, io.NewSectionReader(out, 0, e.Size()))
	return out.result()
}

// A fileWriter stands on both sides of http.ServeContent, which would drop an error of reading and
// give its own in another shape. It holds the status back until there is something to send.
type fileWriter struct {
	request *request
	lease   *transfer.Lease
	file    memvfs.Content
	status  int
	err     error
}

func (f *fileWriter) Header() http.Header    { return f.request.w.Header() }
func (f *fileWriter) WriteHeader(status int) { f.status = status }

func (f *fileWriter) ReadAt(buf []byte, off int64) (int, error) {
	_ = f.lease.Renew() // content that is still in the tree stays readable after it lapses
	n, err := f.file.ReadAt(buf, off)
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = &fs.PathError{Op: "read", Path: f.request.operand, Err: err}
	}
	return n, err
}

func (f *fileWriter) Write(data []byte) (int, error) {
	if f.status >= http.StatusBadRequest {
		return len(data), nil
	}
	f.start()
	n, err := f.request.Write(data)
	if err != nil {
		f.err = err
	}
	return n, err
}

func (f *fileWriter) start() {
	if !f.request.started {
		f.request.started = true
		f.request.w.WriteHeader(f.status)
	}
}

func (f *fileWriter) result() error {
	switch {
	case f.err != nil:
		return f.err
	case f.status == http.StatusPreconditionFailed:
		return &fs.PathError{Op: "read", Path: f.request.operand, Err: memvfs.ErrChanged}
	case f.status >= http.StatusBadRequest:
		return protocol.Errorf(syscall.ERANGE, "that is no range of a file of %d bytes", f.file.Size())
	}
	f.start()
	return nil
}

func (q *request) replyWritten(v memvfs.Version) error {
	q.setVersion(v)
	return q.reply(protocol.Written{Version: protocol.Tag(v)})
}

func (q *request) put() error {
	perm, err := protocol.ParseMode("", q.query.Get("mode"), 0o644)
	if err != nil {
		return err
	}
	opts := PutOptions{Append: q.Method == http.MethodPost, Parents: q.flag("parents"), Written: new(memvfs.Version)}
	opts.If, err = q.expected()
	switch {
	case err != nil:
		return err
	case q.Header.Get("Content-Range") != "" || q.Header.Get("Content-Encoding") != "":
		return protocol.Invalid("a file is written as it is sent, with no Content-Range or Content-Encoding")
	case q.ContentLength > q.session.m.FS().Usage().MaxBytes:
		return &fs.PathError{Op: "put", Path: q.operand, Err: syscall.ENOSPC}
	}
	if err := q.session.Put(q.ctx, q.operand, q, perm, &opts); err != nil {
		return err
	}
	return q.replyWritten(*opts.Written)
}

func (q *request) replace() error {
	var body protocol.Replacement
	if err := q.decode(&body); err != nil {
		return err
	}
	expected, err := q.expected()
	if err != nil {
		return err
	}
	r := Replacement{Old: protocol.Text(body.Old, body.OldBase64), New: protocol.Text(body.New, body.NewBase64), All: body.All, If: expected}
	version, err := q.session.Replace(q.ctx, q.operand, r)
	if err != nil {
		return err
	}
	return q.replyWritten(version)
}

func (q *request) remove() error {
	expected, err := q.expected()
	if err != nil {
		return err
	}
	return q.session.remove(q.ctx, q.operand, q.flag("recursive"), expected)
}

func (q *request) flush() error { return q.session.flush(q.ctx) }

func (q *request) edit() (err error) {
	var body protocol.Edits
	if err := q.decode(&body); err != nil {
		return err
	}
	edits := make([]Edit, len(body.Edits))
	for i, w := range body.Edits {
		edits[i], err = decodeEdit(w)
		if err != nil {
			return err
		}
	}
	refused, err := q.session.Edit(q.ctx, edits...)
	if err != nil {
		return err
	}
	result := protocol.Edited{Refused: make([]*protocol.Error, len(refused))}
	for i, err := range refused {
		result.Refused[i] = protocol.NewError(q.explain(err))
	}
	return q.reply(result)
}

func (q *request) apply() (err error) {
	if q.Header.Get("Content-Type") == protocol.Frames {
		return q.session.Apply(q.ctx, q.operand, q.uploadedChanges)
	}
	var body protocol.ChangeSet
	if err := q.decode(&body); err != nil {
		return err
	}
	set := memvfs.ChangeSet{Root: q.operand, Changes: make([]memvfs.Change, len(body.Changes)), Expect: make(map[string]memvfs.Version)}
	for name, tag := range body.Expect {
		set.Expect[name], err = protocol.ParseTag(tag)
		if err != nil {
			return err
		}
	}
	for i := range body.Changes {
		w := &body.Changes[i]
		old, _ := q.session.durable.Lstat(path.Join(q.operand, protocol.Text(w.Path, w.PathBase64))) // most are new
		set.Changes[i], err = decodeChange(w, old)
		if err != nil {
			return err
		}
	}
	return q.session.commit(q.ctx, func() error { return q.session.durable.Apply(set) })
}

// uploadedChanges is the [ChangeReader] of a body of frames.
func (q *request) uploadedChanges(stage Stage) filecopy.Changes {
	var blocks []memvfs.Content
	uploaded := func(b wireBlock) (c memvfs.Content) {
		if b.ID > 0 && b.ID <= uint64(len(blocks)) {
			c = blocks[b.ID-1]
		}
		return c
	}
	frames := newFrameReader(q)
	return filecopy.Generate(func(emit func(memvfs.Change) error) error {
		for {
			kind, payload, err := frames.next()
			switch {
			case errors.Is(err, io.EOF):
				return nil
			case errors.Is(err, io.ErrUnexpectedEOF):
				return errProtocol
			case err != nil:
				return err
			case kind == frameChange:
				err = emitChange(payload, uploaded, emit)
			case kind == frameData && len(payload) > 0 && len(payload) <= content.BlockSize:
				var block memvfs.Content
				block, err = stage(memvfs.NewContent(payload))
				blocks = append(blocks, block)
			default:
				err = errProtocol
			}
			if err != nil {
				return err
			}
		}
	})
}

func emitChange(payload []byte, uploaded func(wireBlock) memvfs.Content, emit func(memvfs.Change) error) (err error) {
	d := decoder{rest: payload}
	change, w := d.change()
	if d.err != nil {
		return d.err
	}
	change.Content, err = w.assemble(uploaded)
	if err != nil {
		return err
	}
	return emit(change)
}

func (q *request) importTar() error {
	err := transfer.ImportTar(q.ctx, q.session.Apply, q, q.operand, transfer.Options{Exclude: q.query["exclude"]})
	_, badArchive := errors.AsType[tarball.ReadError](err)
	if _, hasErrno := errors.AsType[syscall.Errno](err); badArchive && !hasErrno {
		return protocol.Invalid("%v", err)
	}
	return err
}

func (q *request) exportTar() error {
	entries, lease, err := q.hold(-1)
	if err != nil {
		return err
	}
	defer lease.End()
	q.willSend(protocol.Bytes)
	out := bufio.NewWriterSize(output(func(data []byte) error {
		_ = lease.Renew() // content that is still in the tree stays readable after it lapses
		_, err := q.Write(data)
		return err
	}), content.BlockSize)
	opts := transfer.Options{ExactModes: q.flag("exact_modes"), Gzip: q.flag("gzip")}
	if err := transfer.ToTar(out)(q.ctx, entries, opts); err != nil {
		return err
	}
	return out.Flush()
}

func (q *request) recordImport() error {
	const perEntry, spare = 1 << 10, 1 << 20
	limit := q.session.m.FS().Usage().Entries*perEntry + spare
	if q.ContentLength >= 0 {
		limit = min(limit, q.ContentLength)
	}
	uncharge, err := q.session.charge(limit)
	if err != nil {
		return err
	}
	defer uncharge()
	state, err := q.readAll(limit)
	if err != nil {
		return err
	}
	return q.session.recordImport(q.ctx, q.operand, state)
}
