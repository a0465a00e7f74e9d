//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	gofs "github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/internal/host/mountpoint"
	"github.com/vfsmirror/vfsmirror/mirror"
)

const (
	gitStatusRuns     = 5
	mountRandomWrites = 32 << 10 // of 4 KiB, each block of the file once
)

// A volume is an empty directory, and a way to make all that was written there durable.
type volume struct {
	dir   string
	flush func()
}

func init() {
	volumes := []struct {
		side Side
		make func(*Round) volume
	}{
		{Side{Name: ours}, sessionVolume},
		{Side{Name: "go-fuse loopback"}, func(r *Round) volume { return loopbackVolume(r, nil) }},
		{Side{Name: ext4, Aside: true}, diskVolume},
	}
	untar := Row{Name: "mount/untar Go's src, flush", Target: Faster(1.5)}
	status := Row{Name: "mount/git status", Ops: gitStatusRuns, Target: Faster(1.5)}
	// The round trip through the kernel is most of a small write.
	random := Row{Name: "mount/random 4 KiB write", Ops: mountRandomWrites, Target: Faster(1)}
	for _, v := range volumes {
		add := func(row *Row, run func(*Round)) {
			row.Sides = append(row.Sides, Side{Name: v.side.Name, Aside: v.side.Aside, Run: run})
		}
		lap := shared(func(r *Round) {
			made := v.make(r)
			untarOnVolume(r, made)
			r.Lap("untar")
			gitStatusOnVolume(r, made)
			r.Lap("status")
		})
		add(&untar, lap("untar"))
		add(&status, lap("status"))
		add(&random, func(r *Round) { randomWritesOnVolume(r, v.make(r)) })
	}
	random.Sides = append(random.Sides, Side{Name: "a mount that discards them", Aside: true, Run: func(r *Round) {
		timeRandomWrites(r, loopbackVolume(r, func(raw fuse.RawFileSystem) fuse.RawFileSystem { return discard{raw} }))
	}})
	register(untar, status, random)
}

func mountPoint(r *Round) string {
	dir, err := mountpoint.Check(r.DiskDir())
	r.Need(!errors.Is(err, fusefs.ErrNoFUSE), "FUSE")
	r.Check(err)
	return dir
}

func sessionVolume(r *Round) volume {
	m, err := mirror.Open(r.Context(), filepath.Join(r.DiskDir(), "session.db"), nil)
	r.Check(err)
	r.Cleanup(func() { r.Check(m.Close()) })
	mount, err := fusefs.New(m.FS(), mountPoint(r))
	r.Check(err)
	r.Cleanup(func() { r.Check(mount.Close()) })
	return volume{mount.Dir(), func() { r.Check(m.FS().Flush(r.Context())) }}
}

func diskVolume(r *Round) volume {
	dir, err := os.Open(r.DiskDir())
	r.Check(err)
	r.Cleanup(func() { dir.Close() })
	v := volume{dir.Name(), func() { r.Check(unix.Syncfs(int(dir.Fd()))) }}
	v.flush() // what others left unwritten
	return v
}

// loopbackVolume has the kernel cache all that it caches for our mount, for as long. wrap may be nil.
func loopbackVolume(r *Round, wrap func(fuse.RawFileSystem) fuse.RawFileSystem) volume {
	disk, dir, day := diskVolume(r), mountPoint(r), 24*time.Hour
	root, err := gofs.NewLoopbackRoot(disk.dir)
	r.Check(err)
	options := &gofs.Options{EntryTimeout: &day, AttrTimeout: &day, NegativeTimeout: &day, MountOptions: fuse.MountOptions{
		MaxWrite: 1 << 20, MaxBackground: 64, DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		EnableSymlinkCaching: true, ExplicitDataCacheControl: true, DisableXAttrs: true,
	}}
	raw := gofs.NewNodeFS(root, options)
	if wrap != nil {
		raw = wrap(raw)
	}
	server, err := fuse.NewServer(keepCache{raw}, dir, &options.MountOptions)
	r.Check(err)
	go server.Serve()
	r.Cleanup(func() { r.Check(server.Unmount()) })
	r.Check(server.WaitMount())
	return volume{dir, disk.flush}
}

// keepCache keeps content and listings cached from one open to the next.
type keepCache struct{ fuse.RawFileSystem }

func (k keepCache) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	defer func() { out.OpenFlags |= fuse.FOPEN_KEEP_CACHE }()
	return k.RawFileSystem.Open(cancel, in, out)
}

func (k keepCache) OpenDir(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	defer func() { out.OpenFlags |= fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_CACHE_DIR }()
	return k.RawFileSystem.OpenDir(cancel, in, out)
}

// discard leaves of a small write only the round trip through the kernel.
type discard struct{ fuse.RawFileSystem }

func (d discard) Write(cancel <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	if len(data) > 4096 {
		return d.RawFileSystem.Write(cancel, in, data)
	}
	return uint32(len(data)), fuse.OK
}

// goSrcArchive returns a tar file of Go's source.
func goSrcArchive(r *Round) string {
	archive := filepath.Join(scratch, "mount-src.tar")
	if _, err := os.Stat(archive); err != nil {
		r.Command("", "tar", "-cf", archive, "-C", r.GoSrc(), "--mode=u+w", ".")
	}
	return archive
}

// The programs below enter the mount by themselves, as its server must not wait for that.

func untarOnVolume(r *Round, v volume) {
	archive := goSrcArchive(r)
	r.Time(func() {
		r.Command("", "tar", "-xf", archive, "-C", v.dir)
		v.flush()
	})
	r.Command("", "diff", "-r", r.GoSrc(), v.dir)
}

// gitStatusOnVolume follows untarOnVolume.
func gitStatusOnVolume(r *Round, v volume) {
	// The objects are made once and shared. git status reads the index and the work tree.
	objects := filepath.Join(scratch, "mount-objects")
	r.Check(os.MkdirAll(objects, 0o755))
	git := func(args ...string) string {
		return r.Command("", "env", append([]string{
			"GIT_OBJECT_DIRECTORY=" + objects, "GIT_CONFIG_GLOBAL=" + os.DevNull, "git", "-C", v.dir, "-c", "gc.auto=0",
			"-c", "safe.directory=*", "-c", "user.name=bench", "-c", "user.email=bench@example.com",
		}, args...)...)
	}
	git("init", "-q")
	git("add", "-A")
	git("commit", "-qm", "Add all")
	r.Check(os.WriteFile(filepath.Join(v.dir, "fmt/print.go"), nil, 0o644))
	git("status")
	v.flush()
	for range gitStatusRuns {
		var status string
		r.Time(func() { status = git("status", "--porcelain") })
		require.Equal(r, " M fmt/print.go\n", status)
	}
}

func (v volume) fio(r *Round, args ...string) string {
	return r.Command("", "fio", append([]string{
		"--name=f", "--directory=" + v.dir, "--size=" + strconv.Itoa(mountRandomWrites<<12), "--ioengine=psync",
		"--end_fsync=1", "--output-format=json", "--verify_state_save=0",
	}, args...)...)
}

func randomWritesOnVolume(r *Round, v volume) {
	timeRandomWrites(r, v)
	v.fio(r, "--rw=randwrite", "--bs=4k", "--verify=crc32c", "--verify_only")
}

// timeRandomWrites takes its time from fio, which is slow to start. It ends with an fsync.
func timeRandomWrites(r *Round, v volume) {
	v.fio(r, "--rw=write", "--bs=1m")
	var report struct {
		Jobs []struct {
			Write struct {
				Runtime float64 // in milliseconds
				Count   int     `json:"total_ios"`
			}
		}
	}
	r.Check(json.Unmarshal([]byte(v.fio(r, "--rw=randwrite", "--bs=4k", "--verify=crc32c", "--do_verify=0")), &report))
	require.Equal(r, mountRandomWrites, report.Jobs[0].Write.Count)
	r.Measure(report.Jobs[0].Write.Runtime * float64(time.Millisecond))
}
