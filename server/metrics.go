package server

import (
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.HistogramVec
}

func newMetrics(p *pool) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	m.requests = add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "vfsmirror_request_seconds", Help: "How long requests took.", Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
	}, []string{"route", "status"})
	add.NewCounterFunc(prometheus.CounterOpts{Name: "vfsmirror_session_opens_total", Help: "How often a session was opened."},
		func() float64 { return float64(p.opens.Load()) })
	gauge := func(name, help string, value func() float64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Name: "vfsmirror_" + name, Help: help}, value)
	}
	gauge("sessions_open", "Sessions that are open.", func() float64 { return float64(len(p.all())) })
	gauge("cache_bytes", "Content that is cached in memory.", func() float64 { return float64(p.stores.cache.Used()) })
	gauge("unflushed_bytes", "Content that is not yet on the device.", func() float64 { return float64(p.unflushed.Load()) })
	gauge("push_lag_seconds", "The age of the oldest change that is not yet in the repository.", func() float64 {
		var lag time.Duration
		for _, s := range p.all() {
			if s.isOpen() {
				lag = max(lag, s.mirror.Status().PushLag)
			}
		}
		return lag.Seconds()
	})
	return m
}

// observe counts and logs a request that has ended.
func (s *Server) observe(r *http.Request, session, route string, w *response, took time.Duration) {
	label := "other" // a client must not be able to add labels
	if route == "mcp" {
		label = route
	} else if slices.ContainsFunc(protocol.Routes, func(known protocol.Route) bool { return known.Name == route && known.Method == r.Method }) {
		label = r.Method + " " + route
	}
	s.metrics.requests.WithLabelValues(label, strconv.Itoa(w.status)).Observe(took.Seconds())
	level := slog.LevelDebug
	if w.status == http.StatusInternalServerError {
		level = slog.LevelError
	}
	if s.opts.Logger.Enabled(r.Context(), level) {
		s.opts.Logger.Log(r.Context(), level, "server: request", "method", r.Method, "session", session, "route", route,
			"status", w.status, "took", took, "failure", string(w.failure))
	}
}
