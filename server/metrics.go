package server

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

// buckets are the upper bounds of the histogram of requests, in seconds.
var buckets = [...]float64{0.0001, 0.0005, 0.0025, 0.01, 0.05, 0.25, 1, 5, 30}

// metrics are written in Prometheus's text format by hand. Its client library sets itself up when a program
// starts, and so would slow every command of mirrorctl.
type metrics struct {
	pool *pool

	mu       sync.Mutex
	requests map[string]histogram // by their labels
}

type histogram struct {
	atMost  [len(buckets)]int64
	count   int64
	seconds float64
}

func newMetrics(p *pool) *metrics { return &metrics{pool: p, requests: make(map[string]histogram)} }

func (m *metrics) add(route string, status int, took time.Duration) {
	labels := fmt.Sprintf(`route=%q,status="%d"`, route, status)
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.requests[labels]
	h.count++
	h.seconds += took.Seconds()
	for i, bound := range buckets {
		if took.Seconds() <= bound {
			h.atMost[i]++
		}
	}
	m.requests[labels] = h
}

func (m *metrics) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	sessions := m.pool.all()
	var lag time.Duration
	for _, s := range sessions {
		if s.isOpen() {
			lag = max(lag, s.mirror.Status().PushLag)
		}
	}
	var out bytes.Buffer
	for _, metric := range []struct {
		name, kind, help string
		value            any
	}{
		{"sessions_open", "gauge", "Sessions that are open.", len(sessions)},
		{"session_opens_total", "counter", "How often a session was opened.", m.pool.opens.Load()},
		{"heap_bytes", "gauge", "Memory that was in use at the last collection.", liveHeap()},
		{"goroutines", "gauge", "Goroutines of the process.", runtime.NumGoroutine()},
		{"cache_bytes", "gauge", "Content that is cached in memory.", m.pool.stores.cache.Used()},
		{"unflushed_bytes", "gauge", "Content that is not yet on the device.", m.pool.unflushed.Load()},
		{"push_lag_seconds", "gauge", "The age of the oldest change that is not yet in the repository.", lag.Seconds()},
	} {
		fmt.Fprintf(&out, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n%[1]s %[4]v\n", "vfsmirror_"+metric.name, metric.help, metric.kind, metric.value)
	}
	m.writeRequests(&out)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = out.WriteTo(w) // nobody else could be told
}

func (m *metrics) writeRequests(out *bytes.Buffer) {
	const name = "vfsmirror_request_seconds"
	fmt.Fprintf(out, "# HELP %[1]s How long requests took.\n# TYPE %[1]s histogram\n", name)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, labels := range slices.Sorted(maps.Keys(m.requests)) {
		h := m.requests[labels]
		for i, bound := range buckets {
			fmt.Fprintf(out, "%s_bucket{%s,le=\"%v\"} %d\n", name, labels, bound, h.atMost[i])
		}
		fmt.Fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %d\n", name, labels, h.count)
		fmt.Fprintf(out, "%[1]s_sum{%[2]s} %[3]v\n%[1]s_count{%[2]s} %[4]d\n", name, labels, h.seconds, h.count)
	}
}

// observe counts and logs a request that has ended.
func (s *Server) observe(r *http.Request, session, route string, w *response, took time.Duration) {
	label := "other" // a client must not be able to add labels
	if route == "mcp" {
		label = route
	} else if slices.ContainsFunc(protocol.Routes, func(known protocol.Route) bool { return known.Name == route && known.Method == r.Method }) {
		label = r.Method + " " + route
	}
	s.metrics.add(label, w.status, took)
	level := slog.LevelDebug
	if w.status == http.StatusInternalServerError {
		level = slog.LevelError
	}
	if s.opts.Logger.Enabled(r.Context(), level) {
		s.opts.Logger.Log(r.Context(), level, "server: request", "method", r.Method, "session", session, "route", route,
			"status", w.status, "took", took, "failure", string(w.failure))
	}
}
