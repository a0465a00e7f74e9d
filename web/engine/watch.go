//go:build js

package main

import (
	"syscall/js"
	"time"

	"github.com/vfsmirror/vfsmirror/watch"
)

// stops ends the watchers and subscriptions, by their listeners' numbers.
var stops = make(map[int]func())

func init() {
	methods["watch"] = watchPath
	methods["watchFile"] = watchFile
	methods["unwatch"] = func(listener js.Value) (any, error) {
		if stop := stops[listener.Int()]; stop != nil {
			stop()
		}
		delete(stops, listener.Int())
		return nil, nil
	}
}

func watchPath(args js.Value) (any, error) {
	listener := args.Get("listener")
	opts := &watch.Options{Recursive: args.Get("recursive").Truthy(), Wait: args.Get("wait").Truthy()}
	t := trees[args.Get("tree").Int()]
	w, err := watch.Watch(t.ctx, t.FS, string(bytesFrom(args.Get("path"))), opts, func(e watch.Event) {
		emit(listener, []any{string(e.Type), bytesTo([]byte(e.Name))})
	})
	if err == nil {
		stops[listener.Int()] = w.Close
	}
	return nil, err
}

func watchFile(args js.Value) (any, error) {
	listener := args.Get("listener")
	convert := func(s watch.Stats) any {
		fields := statNumbers(s, s.Size)
		return arrayOf(fields[:], func(field float64) any { return field })
	}
	interval := max(time.Duration(intFrom(args.Get("interval"))), 1) * time.Millisecond
	set := watch.NewStatWatchers(trees[args.Get("tree").Int()].FS)
	stop, err := set.Watch(string(bytesFrom(args.Get("path"))), interval, func(now, before watch.Stats) {
		emit(listener, []any{convert(now), convert(before)})
	})
	if err == nil {
		stops[listener.Int()] = stop
	}
	return nil, err
}
