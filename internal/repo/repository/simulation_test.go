package repository

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/repo/bucket"
	"github.com/vfsmirror/vfsmirror/sink"
)

const (
	sessionName  = "Work"
	templateName = "app"
	leaseTime    = pauseTicks * tick / 2
)

// A simulation has contenders fight over one session, beside a collector and the users of a
// template. After every write to the bucket it checks the promises.
type simulation struct {
	seed    uint64
	net     *network
	checker *checker
	clients int
	calm    atomic.Bool // faults have ended

	mu        sync.Mutex
	problem   error
	stores    []*modelStore
	clones    map[string]TemplateRef
	head      Head // as last checked
	history   string
	tenure    string // the commit of the last takeover
	takeovers int
	conflicts int
}

func (s *simulation) failf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.problem == nil {
		s.problem = fmt.Errorf(format, args...)
	}
}

// expect fails the run on an error that no fault explains.
func (s *simulation) expect(what string, err error, allowed ...error) {
	for _, target := range append(allowed, nil, bucket.ErrUnavailable, errDisk, errBusy) {
		if errors.Is(err, target) {
			return
		}
	}
	s.failf("%s: %w", what, err)
}

// A process has its own way to the bucket, its own clock and its own dice.
type process struct {
	*simulation
	repo   *Repository
	random *rand.Rand
	name   string
	client *client
}

func (s *simulation) newProcess() *process {
	s.clients++
	p := &process{simulation: s, random: rand.New(rand.NewPCG(s.seed, uint64(s.clients))), name: fmt.Sprint("p", s.clients)}
	p.client = &client{net: s.net, number: s.clients}
	skew := time.Duration(p.random.IntN(5)-2) * leaseTime
	p.repo = &Repository{
		location: "sim", bucket: retrying{p.client, "sim"}, config: s.checker.repo.config, id: s.checker.repo.id, parallel: 1,
		now: func() time.Time { return time.Now().Add(skew) }, proven: make(map[bucket.Condition]bool),
	}
	return p
}

func (p *process) lease() Lease { return Lease{Holder{Owner: p.name}, leaseTime} }

func (p *process) open(store *modelStore) *Session {
	store.repo = p.repo
	store.fails = func() bool { return !p.calm.Load() && p.random.IntN(40) == 0 }
	session := p.repo.Session(store, Holder{})
	session.SetLease(p.lease())
	return session
}

// keep adds a store to those that must have lost nothing at the end.
func (p *process) keep(store *modelStore) *modelStore {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stores = append(p.stores, store)
	return store
}

func (p *process) contend(ctx context.Context, store *modelStore) {
	var session *Session
	if store != nil {
		session = p.open(store)
	}
	for step := range 14 {
		dice := p.random.IntN(20)
		switch {
		case store == nil || dice == 0: // on a new disk
			rows, state, err := p.repo.TakeOver(ctx, sessionName, p.lease(), p.random.IntN(2) == 0)
			p.expect("take over", err, sink.ErrInUse, fs.ErrNotExist)
			if err == nil {
				store = p.keep(newModelStore(p.repo, rows, state))
				session = p.open(store)
			}
		case store.state.Lost != "":
			p.expect("keep a conflict", session.KeepConflict(ctx), fs.ErrNotExist)
			store = nil
		case dice == 1: // after a crash
			session = p.open(store)
		case dice == 2 && store.state.Knows(sessionName): // after a crash, by resuming
			session = p.open(store)
			p.reclaim(ctx, session)
		case dice == 3:
			p.keep(store.copy())
		case dice == 4:
			p.expect("renew", session.Renew(ctx), ErrTakenOver)
		case dice == 5:
			p.expect("release", session.Release(ctx), ErrTakenOver)
			session = p.open(store)
		default:
			p.write(store, fmt.Sprintf("%c%s.%d", "abcdefAB"[p.random.IntN(8)], p.name, step))
			p.push(ctx, session, store)
		}
	}
}

func (p *process) reclaim(ctx context.Context, session *Session) {
	takeovers := func() int {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.takeovers
	}
	before := takeovers()
	owns, err := session.Reclaim(ctx, sessionName, p.random.IntN(2) == 0)
	p.expect("reclaim", err, sink.ErrInUse, ErrTakenOver, fs.ErrNotExist, fs.ErrExist)
	if owns && takeovers() == before {
		p.failf("%s has resumed the session, and fenced nobody", p.name)
	}
}

func (p *process) write(store *modelStore, write string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	store.write(write)
}

func (p *process) push(ctx context.Context, session *Session, store *modelStore) {
	err := session.Push(ctx, PushOptions{All: p.random.IntN(20) == 0})
	p.expect("push", err, ErrTakenOver, fs.ErrExist)
	p.mu.Lock()
	history := p.history
	p.mu.Unlock()
	if err == nil && !strings.HasPrefix(history, store.history()) {
		p.failf("the push of %q succeeded, but the head has %q", store.history(), history)
	}
}

// impersonate goes on with a copy of another's store.
func (p *process) impersonate(ctx context.Context) {
	for range 5 + p.random.IntN(20) {
		_ = p.repo.Confirm(ctx) // lets time pass
	}
	p.mu.Lock()
	store := p.stores[p.random.IntN(len(p.stores))].copy()
	p.mu.Unlock()
	p.contend(ctx, p.keep(store))
}

func (p *process) collect(ctx context.Context) {
	for range 3 {
		_, err := p.repo.Collect(ctx, time.Duration(p.random.IntN(2))*leaseTime, false)
		p.expect("collect", err)
	}
}

func templateTree(text string) Tree {
	return Tree{Write: func(put func(uint64, []byte) error) (rows, start layer.Layer, err error) {
		return layer.Layer{{Key: []byte("text"), Value: []byte(text)}}, nil, put(1, []byte(text))
	}}
}

func (p *process) useTemplate(ctx context.Context) {
	var mine []TemplateRef
	for range 4 {
		switch dice := p.random.IntN(4); {
		case dice == 0:
			_, err := p.repo.Publish(ctx, templateName, templateTree(p.name))
			p.expect("publish", err)
		case dice == 1:
			p.expect("delete", p.repo.Delete(ctx, templateName, false), ErrHasClones, fs.ErrNotExist)
		case len(mine) > 0:
			p.mu.Lock()
			delete(p.clones, mine[0].Record)
			p.mu.Unlock()
			p.expect("unrecord", p.repo.Unrecord(ctx, mine[0]))
			mine = mine[1:]
		default:
			ref, _, err := p.repo.Clone(ctx, templateName, p.name)
			p.expect("clone", err, fs.ErrNotExist)
			if err == nil {
				mine = append(mine, ref)
				p.mu.Lock()
				p.clones[ref.Record] = ref
				p.mu.Unlock()
			}
		}
	}
}

// settle lets each store finish without faults. What it holds must then be in the session or a conflict.
func (p *process) settle(ctx context.Context, store *modelStore) {
	session := p.open(store)
	err := session.Push(ctx, PushOptions{})
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) { // it never had the session
		return
	}
	if errors.Is(err, ErrTakenOver) {
		err = session.KeepConflict(ctx)
	}
	if errors.Is(err, fs.ErrNotExist) { // a copy, whose template has gone
		return
	}
	if err != nil {
		p.failf("settle: %w", err)
		return
	}
	head, _ := p.checker.head(store.state.Name)
	history, err := p.checker.readTree(store.state.Name, head.Layers, func(extent uint64) bool { return store.state.Origin != "" && store.local[extent] == nil })
	if err != nil || !strings.HasPrefix(history, store.history()) {
		p.failf("%s has %q, but its store has %q: %w", store.state.Name, history, store.history(), err)
	}
	if store.state.Origin != "" {
		p.conflicts++
	}
}

// together runs functions until all have returned and the network is empty.
func (s *simulation) together(runs ...func()) {
	var left atomic.Int32
	for _, run := range runs {
		left.Add(1)
		go func() {
			defer left.Add(-1)
			run()
		}()
	}
	for s.net.step() || left.Load() > 0 {
	}
}

func simulate(t *testing.T, seed uint64, objects *memory, faultOf func(request int) fault) (s *simulation) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		cryptotest.SetGlobalRandom(t, seed) // so that a seed gives the same names, and the same schedule
		checker := &checker{memory: objects}
		direct, err := Open(ctx, "sim", checker, Options{Create: true})
		require.NoError(t, err)
		checker.repo, direct.parallel = direct, 1
		s = &simulation{seed: seed, checker: checker, clones: make(map[string]TemplateRef)}
		s.net = &network{memory: objects, random: rand.New(rand.NewPCG(seed, 0)), faultOf: faultOf, changed: s.check}
		_, err = direct.Publish(ctx, templateName, templateTree("first"))
		require.NoError(t, err)

		first := s.newProcess()
		store := first.keep(newModelStore(nil, nil, State{Next: sessionName}))
		if seed%2 == 0 {
			ref, _, err := direct.Clone(ctx, templateName, "first")
			require.NoError(t, err)
			store.template = &ref
		}
		second, third, collector, publisher, rival := s.newProcess(), s.newProcess(), s.newProcess(), s.newProcess(), s.newProcess()
		runs := []func(){
			func() { first.contend(ctx, store) },
			func() { second.contend(ctx, nil) },
			func() { collector.collect(ctx) },
		}
		switch seed / 2 % 4 {
		case 1:
			runs = append(runs, func() { third.contend(ctx, nil) })
		case 2:
			runs = append(runs, func() { third.impersonate(ctx) })
		case 3:
			runs = append(runs, func() { publisher.useTemplate(ctx) }, func() { rival.useTemplate(ctx) })
		}
		s.together(runs...)

		s.calm.Store(true)
		requests := s.net.requests
		s.net.faultOf = func(int) fault { return noFault }
		last := s.newProcess()
		s.together(func() {
			for _, store := range s.stores {
				last.settle(ctx, store)
			}
			_, err := last.repo.Collect(ctx, 0, false)
			s.expect("the last collection", err)
		})
		s.net.requests = requests
	})
	return s
}

func randomFaults(seed uint64) func(int) fault {
	random := rand.New(rand.NewPCG(seed, 1<<32))
	oneIn := 4 + random.IntN(30)
	return func(int) fault {
		if random.IntN(oneIn) > 0 {
			return noFault
		}
		return fault(random.IntN(int(faults)))
	}
}

// runAlone suits the runtime to a test whose goroutines take turns, and keep almost nothing.
func runAlone(t *testing.T) {
	procs, percent := runtime.GOMAXPROCS(1), debug.SetGCPercent(400)
	t.Cleanup(func() {
		runtime.GOMAXPROCS(procs)
		debug.SetGCPercent(percent)
	})
}

func TestTortureRandomSchedules(t *testing.T) {
	runAlone(t)
	schedules, takeovers, conflicts := testenv.Size(64, 70_000), 0, 0
	for seed := range uint64(schedules) {
		s := simulate(t, seed, newMemory(), randomFaults(seed))
		require.NoError(t, s.problem, "seed %d", seed)
		takeovers += s.takeovers
		conflicts += s.conflicts
	}
	t.Logf("%d schedules, with %d takeovers and %d conflicts", schedules, takeovers, conflicts)
	assert.Greater(t, takeovers, schedules)
	assert.Greater(t, conflicts, schedules/2)
}

func TestTortureEachRequestInTurn(t *testing.T) {
	runAlone(t)
	wanted, stride, schedules := testenv.Size(1, 30_000), testenv.Size(9, 1), 0
	for seed := uint64(0); schedules < wanted; seed++ {
		requests := simulate(t, seed, newMemory(), func(int) fault { return noFault }).net.requests
		for f := failed; f < faults; f++ {
			for victim := int(f) % stride; victim < requests; victim += stride {
				s := simulate(t, seed, newMemory(), func(request int) fault {
					if request == victim {
						return f
					}
					return noFault
				})
				require.NoError(t, s.problem, "seed %d, fault %d of request %d", seed, f, victim)
				schedules++
			}
		}
	}
	t.Logf("%d schedules", schedules)
}

func TestTheSimulationNeedsIfMatch(t *testing.T) {
	for seed := range uint64(20) {
		objects := newMemory()
		objects.ignoresTag = true
		if s := simulate(t, seed, objects, randomFaults(seed)); s.problem != nil {
			t.Log(s.problem)
			return
		}
	}
	t.Error("a bucket that ignores If-Match went unnoticed")
}
