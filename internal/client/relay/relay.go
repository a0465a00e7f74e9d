// Package relay carries a request to a handler of a live session, and the handler's reports back. Both
// travel as JSON, on the handler's standard input and output.
package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/mirror/live"
)

const progressEvery = 50 * time.Millisecond

// Call runs a handler with a request, and gives each report to passOn, on one goroutine.
func Call[Report any](ctx context.Context, s live.Session, handler string, request any, passOn func(Report)) (status int, _ error) {
	stdin, err := json.Marshal(request)
	if err != nil {
		return 0, err
	}
	reports, stdout := io.Pipe()
	var passing sync.WaitGroup
	passing.Go(func() {
		decoder := json.NewDecoder(reports)
		for {
			var report Report
			if err := decoder.Decode(&report); err != nil {
				reports.CloseWithError(err)
				return
			}
			passOn(report)
		}
	})
	defer passing.Wait()
	defer stdout.Close()
	return s.Run(ctx, handler, nil, live.Stdio{Stdin: bytes.NewReader(stdin), Stdout: stdout})
}

// Accept is the handler's side of [Call]. It reads the request, from a client that could open the
// host's paths itself.
func Accept(call *live.Call, request any) (*Reporter, error) {
	if err := call.CheckHostAccess(); err != nil {
		return nil, err
	}
	if err := json.NewDecoder(call.Stdin).Decode(request); err != nil {
		return nil, err
	}
	return &Reporter{encoder: json.NewEncoder(call.Stdout)}, nil
}

// A Reporter sends reports, from any goroutine. It ignores a failure, since the call's context ends
// with its client.
type Reporter struct {
	mu           sync.Mutex
	encoder      *json.Encoder
	lastProgress time.Time
}

// Send sends a report.
func (r *Reporter) Send(report any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.encoder.Encode(report)
}

// Progress is Send for a report that a later one outdates. It drops those that come too often.
func (r *Reporter) Progress(report any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.lastProgress) >= progressEvery {
		r.lastProgress = time.Now()
		_ = r.encoder.Encode(report)
	}
}
