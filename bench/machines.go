package main

import (
	"io"
	"io/fs"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/s3test"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
	"github.com/vfsmirror/vfsmirror/repo/s3"
)

const (
	farAway       = 20 * time.Millisecond
	followedEdits = 10
	editedFile    = "edited.txt"
)

func init() {
	for suffix, delay := range []time.Duration{0, farAway} {
		pushing, resuming := bothTools(delay, pushTwice), bothTools(delay, resumeTwice)
		row := func(sides func(string) []Side, lap string, target Target) {
			register(Row{Name: "machines/" + lap + []string{"", ", 20 ms away"}[suffix], Target: target, Sides: sides(lap)})
		}
		row(pushing, "first push", Faster(2))
		row(pushing, "push after one edit", Faster(10))
		row(resuming, "resume and read one file", Faster(2))
		row(resuming, "resume and read all", Faster(2))
		if delay == 0 {
			register(Row{Name: "machines/bytes of a first push", Unit: "B", Target: AtMost(1.15), Sides: pushing("bytes")})
		}
	}
	register(Row{Name: "machines/from a change to the bucket, the longest of ten, 20 ms away", Target: AtMost(1).Against("budget"), Sides: []Side{
		{Name: ours, Run: followEdits}, budget(float64(time.Second)),
	}})
	register(Row{Name: "machines/append and Sync while following", Target: AtMost(1.1), Sides: []Side{
		{Name: ours, Run: func(r *Round) { syncForAWhile(r, newRemote(r, 0).replicatedSession()) }},
		{Name: "not replicated", Run: func(r *Round) { syncForAWhile(r, newSession(r)) }},
	}})
}

// A remote is a MinIO of a round's own, behind a proxy that counts and delays the requests.
type remote struct {
	*Round
	endpoint        string
	requests, bytes atomic.Int64
	cache           string // that of the machine on which commands run
}

type counted struct {
	io.ReadCloser
	total *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.total.Add(int64(n))
	return n, err
}

func newRemote(r *Round, delay time.Duration) *remote {
	_, err := exec.LookPath("minio")
	r.Need(err == nil, "minio")
	server, err := s3test.StartMinIO(r.DiskDir())
	r.Check(err)
	r.Cleanup(server.Kill)
	target, err := url.Parse(server.Endpoint)
	r.Check(err)
	s := &remote{Round: r, cache: r.DiskDir()}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // MinIO drops a connection now and then, and both tools try again
	proxy.ModifyResponse = func(response *http.Response) error {
		response.Body = counted{response.Body, &s.bytes}
		return nil
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		s.requests.Add(1)
		s.bytes.Add(max(0, request.ContentLength))
		time.Sleep(delay)
		proxy.ServeHTTP(w, request)
	}))
	r.Cleanup(front.Close)
	s.endpoint = front.URL
	return s
}

func (s *remote) run(stdin, program string, args ...string) string {
	_, err := exec.LookPath(program)
	s.Need(err == nil, program)
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Env = append(s3test.Env(s.endpoint), "AWS_DEFAULT_REGION="+s3test.Region, "VFSMIRROR_CACHE_DIR="+s.cache, "RESTIC_CACHE_DIR="+s.cache,
		"RESTIC_PASSWORD=bench", "RESTIC_REPOSITORY=s3:"+s.endpoint+"/"+s3test.Bucket+"/restic")
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	require.NoError(s, err, "%s: %s", cmd, &stderr)
	return string(out)
}

// timed takes the tool's start-up off, and reports the requests and bytes that are left.
func (s *remote) timed(tool backupTool, work func()) {
	cost := func(do func()) (took time.Duration, requests, bytes int64) {
		start, requests, bytes := time.Now(), s.requests.Load(), s.bytes.Load()
		do()
		return time.Since(start), s.requests.Load() - requests, s.bytes.Load() - bytes
	}
	took, requests, bytes := cost(work)
	startup, _, _ := cost(tool.startUp)
	s.Measure(float64(took - startup))
	s.Report("requests", float64(requests), " ")
	s.Report("traffic", float64(bytes), "B")
}

// A backupTool keeps a tree in a bucket, through whole commands.
type backupTool struct {
	tree    string
	push    func()
	edit    func(text string)
	readOne func(path string) string
	readAll func(dir string)
	startUp func() // what every command spends before its work
}

// bothTools returns the sides that take a lap of work.
func bothTools(delay time.Duration, work func(*remote, backupTool)) func(lap string) []Side {
	with := func(newTool func(*remote, string) backupTool) func(string) func(*Round) {
		return shared(func(r *Round) {
			tree := r.App()
			s := newRemote(r, delay)
			work(s, newTool(s, tree))
		})
	}
	mirrorctl, restic := with(newMirrorctl), with(newRestic)
	return func(lap string) []Side {
		return []Side{{Name: ours, Run: mirrorctl(lap)}, {Name: "restic, less its start-up", Run: restic(lap)}}
	}
}

// newMirrorctl encrypts, as restic does.
func newMirrorctl(s *remote, tree string) backupTool {
	dir := s.DiskDir()
	store, key := filepath.Join(dir, "s.db"), filepath.Join(dir, "key")
	identity, err := age.GenerateX25519Identity()
	s.Check(err)
	s.Check(os.WriteFile(key, []byte(identity.String()), 0o600))
	ctl := func(stdin string, args ...string) string {
		return s.run(stdin, s.Mirrorctl(), append(args, "--key-file", key)...)
	}
	const location = "s3://" + s3test.Bucket + "/ours"
	ctl("", "mkdir", store+".empty", "/d")
	ctl("", "push", store+".empty", location, "empty") // as restic's init, it makes the repository
	ctl("", "import", store, tree)
	s.bytes.Store(0)
	resume := func() string {
		resumed := filepath.Join(s.DiskDir(), "resumed.db")
		ctl("", "resume", location, "app", resumed)
		return resumed
	}
	pushArgs := []string{"push", store, location, "app"}
	return backupTool{
		tree: tree,
		push: func() {
			ctl("", pushArgs...)
			pushArgs = pushArgs[:2]
		},
		edit:    func(text string) { ctl(text, "put", store, "/"+editedFile) },
		readOne: func(path string) string { return ctl("", "cat", resume(), "/"+path) },
		readAll: func(dir string) { ctl("", "export", resume(), dir) },
		startUp: func() {},
	}
}

func newRestic(s *remote, tree string) backupTool {
	edits := s.DiskDir() // the tree itself must not change
	s.run("", "restic", "init")
	s.bytes.Store(0)
	return backupTool{
		tree:    tree,
		push:    func() { s.run("", "restic", "backup", "--exclude", filepath.Join(tree, ".git"), tree, edits) },
		edit:    func(text string) { s.Check(os.WriteFile(filepath.Join(edits, editedFile), []byte(text), 0o644)) },
		readOne: func(path string) string { return s.run("", "restic", "dump", "--no-lock", "latest:"+tree, path) },
		readAll: func(dir string) { s.run("", "restic", "restore", "--no-lock", "latest:"+tree, "--target", dir) },
		startUp: func() { s.run("", "restic", "cat", "--no-lock", "config") },
	}
}

func pushTwice(s *remote, tool backupTool) {
	s.timed(tool, tool.push)
	s.Lap("first push")
	s.Measure(float64(s.bytes.Load()))
	s.Lap("bytes")
	tool.edit(string(logLines(10)))
	s.timed(tool, tool.push)
	s.Lap("push after one edit")
}

func resumeTwice(s *remote, tool backupTool) {
	tool.push()
	resumeAndReadOne(s, tool)
	s.Lap("resume and read one file")
	resumeAndReadAll(s, tool)
	s.Lap("resume and read all")
}

func resumeAndReadOne(s *remote, tool backupTool) {
	var files []string
	s.Check(fs.WalkDir(os.DirFS(tool.tree), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return err
	}))
	path := files[len(files)/2]
	want, err := os.ReadFile(filepath.Join(tool.tree, path))
	s.Check(err)
	s.cache = s.DiskDir()
	s.timed(tool, func() { require.True(s, string(want) == tool.readOne(path), path) })
}

func resumeAndReadAll(s *remote, tool backupTool) {
	s.cache = s.DiskDir()
	out := filepath.Join(s.TmpfsDir(), "out")
	s.timed(tool, func() { tool.readAll(out) })
	s.Command("", "diff", "-r", "--no-dereference", "--exclude", ".git", tool.tree, out)
}

func (s *remote) replicatedSession() session {
	const location = "s3://" + s3test.Bucket + "/ours"
	b, err := s3.New(location, &s3.Options{Endpoint: s.endpoint, Region: s3test.Region, AccessKeyID: s3test.AccessKey, SecretAccessKey: s3test.SecretKey})
	s.Check(err)
	r, err := repo.Open(s.Context(), location, &repo.Options{Bucket: b, CacheDir: s.cache})
	s.Check(err)
	m, err := mirror.Open(s.Context(), filepath.Join(s.DiskDir(), "s.db"), &mirror.Options{Repo: r, Replicate: &mirror.Replication{Name: "s"}})
	s.Check(err)
	s.Cleanup(func() { s.Check(m.Close()) })
	s.Check(m.Push(s.Context(), nil))
	return session{m, s.Round}
}

// followEdits makes each edit soon after the last has arrived, which is when it waits longest.
func followEdits(r *Round) {
	m := newRemote(r, farAway).replicatedSession()
	var waits []time.Duration
	for i := range followedEdits {
		time.Sleep(rand.N(50 * time.Millisecond))
		start, before := time.Now(), m.Info().Pushed
		r.Check(m.FS().WriteFile("/"+editedFile, logLine(i), 0o644))
		for m.Info().Pushed.Equal(before) {
			r.Check(m.Status().PushError)
			time.Sleep(time.Millisecond)
		}
		waits = append(waits, time.Since(start))
	}
	r.Measure(Percentile(waits, 100))
}

// syncForAWhile measures the mean, over enough time for several pushes.
func syncForAWhile(r *Round, m session) {
	file, err := m.FS().Create("/log")
	r.Check(err)
	start, count := time.Now(), 0
	for ; time.Since(start) < 2*time.Second; count++ {
		_, err := file.Write(logLine(count))
		r.Check(err)
		r.Check(file.Sync())
	}
	r.Measure(float64(time.Since(start)) / float64(count))
}
