package live

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/watch"
)

// Watch implements [Session].
func (c *Client) Watch(ctx context.Context, name string, opts *watch.Options) iter.Seq2[Event, error] {
	opts = cmp.Or(opts, &watch.Options{})
	query := flags(map[string]bool{"once": true, "recursive": opts.Recursive, "wait": opts.Wait, "existing": opts.Existing})
	query["exclude"], query["max_commits"], query["max_bytes"] = opts.Exclude, itoa(int64(opts.MaxCommits)), itoa(opts.MaxBytes)
	query.Set("settle", opts.Settle.String())
	k := call{method: http.MethodGet, route: "events", operand: name, query: query}
	return stream(ctx, c, k, func(response *http.Response) func() (Event, error) {
		lines := json.NewDecoder(response.Body)
		return func() (Event, error) {
			for {
				var line protocol.Event
				err := lines.Decode(&line)
				switch {
				case err != nil:
					return Event{}, lost(ctx, err)
				case line.Error != nil:
					return Event{}, line.Error
				case line.Kind != protocol.KindAlive:
					return decodeEvent(&line)
				}
			}
		}
	})
}

// Follow implements [Session].
func (c *Client) Follow(ctx context.Context, name string, from watch.Position) iter.Seq2[Chunk, error] {
	query := url.Values{"inode": itoa(int64(from.Ino)), "offset": itoa(from.Offset)}
	k := call{method: http.MethodGet, route: "follow", operand: name, query: query, header: acceptFrames()}
	return stream(ctx, c, k, func(response *http.Response) func() (Chunk, error) {
		frames := newFrameReader(response.Body)
		return func() (Chunk, error) {
			kind, payload, err := frames.next()
			if err != nil {
				return Chunk{}, lost(ctx, err)
			}
			if kind != frameChunk {
				_, err := decodeEnd(payload)
				return Chunk{}, cmp.Or(err, errProtocol)
			}
			d := decoder{rest: payload}
			chunk := Chunk{Restarted: d.int() != 0, End: watch.Position{Ino: uint64(d.int()), Offset: d.int()}}
			chunk.Data = d.rest
			return chunk, d.err
		}
	})
}

// stream yields what the function that open returns reads from a response, until that fails.
func stream[T any](ctx context.Context, c *Client, k call, open func(*http.Response) func() (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		if k.operand == "" {
			yield(zero, errNoName)
			return
		}
		response, err := c.do(ctx, k)
		if err != nil {
			yield(zero, err)
			return
		}
		defer response.Body.Close()
		next := open(response)
		for {
			item, err := next()
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}
