package stream

import (
	"bytes"
	"io"
	"slices"
)

// Uninterrupted is the terminal of an interactive shell, which [Until] leaves as it is.
type Uninterrupted struct{ io.Reader }

// Unread puts data, which was the last that r gave, back in front of what it has yet to give.
// A device such as /dev/zero takes nothing back.
func Unread(r io.Reader, data []byte) {
	switch r := r.(type) {
	case pipeReader:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.buf = *bytes.NewBuffer(slices.Concat(data, r.buf.Bytes()))
		r.changed.Broadcast()
	case *input:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.r = io.MultiReader(bytes.NewReader(data), r.r)
	case slowReader:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.unread = slices.Concat(data, r.unread)
	case Uninterrupted:
		Unread(r.Reader, data)
	case io.Seeker:
		_, _ = r.Seek(-int64(len(data)), io.SeekCurrent) // it has just come from there
	}
}

// takeUnread reads what was put back.
func (in *slowInput) takeUnread(buf []byte) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	n := copy(buf, in.unread)
	in.unread = in.unread[n:]
	return n
}
