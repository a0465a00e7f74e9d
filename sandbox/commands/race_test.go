package commands_test

import (
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

// races are scripts, each with the paths at which a rival gets in its way. Where a path
// ends in a slash the rival only puts a directory there, as unlink(2) takes whatever else it finds.
var races = map[string][]string{
	"cp f d/new": {"d/new", "d"}, "cp -n f d/new": {"d/new"}, "cp -u f d/new": {"d/new"}, "cp f d/old": {"d/old", "d"},
	"cp -PT link d/old": {"d/old/"}, "cp -T --remove-destination f d/old": {"d/old/"}, "cp -lfT f d/old": {"d/old/"},
	"cp -rT src d/new": {"d/new", "d"}, "cp -rnT src d/sub": {"d/sub/a", "d/sub/lib"},
	"cp -rnvT src d/new": {"d/new/a", "d/new/lib/b"}, "cp -anT src d/new": {"d/new/twin", "d/new/z"},

	"mv -T f d/new": {"d/new", "d"}, "mv -nT f d/new": {"d/new"}, "mv -uT f d/new": {"d/new"},
	"mv -nT f /other/new": {"/other/new", "f"}, "mv -T src /other/new": {"/other/new", "src/a", "src/lib/new"},
	"ln -sT f d/new": {"d/new", "d"}, "ln -sfT f d/old": {"d/old"},

	"rm d/old": {"d/old/"}, "rm -f d/old": {"d/old/"}, "rmdir d/empty": {"d/empty"}, "rm -rf d": {"d/sub", "d"},
	"rm -rfv d": {"d/sub"}, "find d -name old -type f -delete": {"d/old/", "d/sub"}, "find d -name empty -type d -delete": {"d/empty"},
	"chmod -R go= d/sub": {"d"},

	"tar xf src.tar -C d": {"d"}, "tar xkf src.tar -C d": {"d/a"}, "tar xf empty.tar -C d": {"d/empty"},
	"mkdir -p d/new/sub": {"d/new", "d"}, "touch d/new": {"d/new", "d"}, "sort -o d/new f": {"d"},
	"echo ours >> d/new": {"d/new", "d"}, "set -C; echo ours > d/new": {"d/new"}, "set -C; echo ours > d/empty": {"d/empty"},
}

// arena is where the races start. The directory bystander has the names of d and of d/sub.
const arena = `mkdir -p src/lib d/sub d/empty bystander/sub
echo ours > f; ln -s f link; for name in a lib/b z; do echo $name > src/$name; done; ln src/a src/twin
for name in d/old d/sub/old bystander/old bystander/sub/old; do echo old > $name; done
touch -d 2020-01-01 f; tar cf src.tar -C src a z; tar cf empty.tar -C d empty`

// rivals returns what another process can do to a path in one step.
func rivals(name string) map[string][]memvfs.Change {
	remove := memvfs.Change{Op: memvfs.Delete, Path: name}
	meta := memvfs.Meta{Mode: 0o751, MtimeMs: 1 << 42}
	all := map[string][]memvfs.Change{
		"removes":           {remove},
		"moves":             {{Op: memvfs.Move, Path: path.Dir(name) + "/moved", Target: name}},
		"puts a file at":    {remove, {Op: memvfs.PutFile, Path: name, Meta: meta, Content: memvfs.NewContent([]byte("theirs"))}},
		"puts a dir at":     {remove, {Op: memvfs.PutDir, Path: name, Meta: meta}},
		"puts a symlink at": {remove, {Op: memvfs.PutSymlink, Path: name, Target: "/work/bystander"}},
	}
	if strings.HasSuffix(name, "/") {
		maps.DeleteFunc(all, func(does string, _ []memvfs.Change) bool { return does != "puts a dir at" })
	}
	return all
}

// A heat is one run of a script against a rival.
type heat struct {
	tree      map[string]string
	failed    bool // the script
	rivalActs bool
	steps     int64
}

// runHeat lets the rival in after the script's step number at: 0 is before it starts. A step is a
// question to the guard, which is asked under the tree's lock, so the rival is next in line for that.
func runHeat(t *testing.T, start []memvfs.Change, script string, rival []memvfs.Change, at int64) (h heat) {
	builder := memvfs.NewBuilder(nil)
	require.NoError(t, builder.SetRoots([]string{"/work", "/other"}))
	fsys := builder.Build()
	require.NoError(t, fsys.Apply(memvfs.ChangeSet{Changes: start}))
	var acting sync.WaitGroup
	act := sync.OnceFunc(func() {
		started := make(chan struct{})
		acting.Go(func() {
			close(started)
			h.rivalActs = fsys.Apply(memvfs.ChangeSet{Changes: rival, MustExist: true}) == nil
		})
		<-started
		for range 10 {
			runtime.Gosched()
		}
	})
	if at == 0 {
		act()
		acting.Wait()
	}
	var steps atomic.Int64
	cmd := shell.New(fsys.WithGuard(func(memvfs.Access, string) error {
		if steps.Add(1) == at {
			act()
		}
		return nil
	}), nil).Command(t.Context(), "sh", "-c", script)
	cmd.Dir = "/work"
	h.failed = cmd.Run() != nil
	act()
	acting.Wait()

	entries, err := fsys.List("/", -1)
	require.NoError(t, err)
	h.tree, h.steps = map[string]string{}, steps.Load()
	for _, e := range entries {
		var head [8]byte
		n, _ := e.Content.ReadAt(head[:], 0) // most are shorter
		h.tree[e.Path] = e.Mode.String() + " " + e.Target + string(head[:n])
	}
	return h
}

func arenaChanges(t *testing.T) (changes []memvfs.Change) {
	fsys := memvfs.New(nil)
	require.NoError(t, fsys.Mkdir("/work", 0o755))
	require.Equal(t, outcome{}, run(t, fsys, "sh", "-ec", arena))
	entries, err := fsys.List("/work", -1)
	require.NoError(t, err)
	for _, e := range entries {
		change := memvfs.Change{Op: memvfs.PutFile, Path: e.Path, Meta: e.Meta(), Content: e.Content, Target: e.Target}
		switch {
		case e.Mode.IsDir():
			change.Op = memvfs.PutDir
		case e.Target != "":
			change.Op = memvfs.PutSymlink
		case path.Base(e.Path) == "twin":
			change.Op, change.Target = memvfs.PutLink, "/work/src/a"
		}
		changes = append(changes, change)
	}
	return changes
}

// TestRivalAtEveryStep requires that each path ends as it would if the rival had come before or
// after the script. A script that says it failed may have done any part of its work, but for
// the rival's own path.
func TestRivalAtEveryStep(t *testing.T) {
	start := arenaChanges(t)
	for script, names := range races {
		t.Run(script, func(t *testing.T) {
			unopposed := runHeat(t, start, script, nil, 0)
			for _, name := range names {
				if !path.IsAbs(name) {
					name = "/work/" + name
				}
				for does, rival := range rivals(name) {
					alone, before := runHeat(t, start, "", rival, 0), runHeat(t, start, script, rival, 0)
					after := runHeat(t, start, script, rival, -1)
					for at := int64(1); at < after.steps; at++ {
						got := runHeat(t, start, script, rival, at)
						for entry := range allPaths(got, before, after) {
							allowed := []string{before.tree[entry], after.tree[entry]}
							switch {
							case !got.rivalActs:
								allowed = []string{unopposed.tree[entry]}
							case entry == path.Clean(name) && !before.rivalActs:
								allowed = allowed[1:]
							case entry == path.Clean(name) && !after.rivalActs:
								allowed = allowed[:1]
							case got.failed && !memvfs.Within(entry, path.Clean(name)):
								allowed = append(allowed, unopposed.tree[entry])
							}
							if got.failed && (alone.rivalActs || entry != path.Clean(name)) {
								allowed = append(allowed, alone.tree[entry])
							}
							if !slices.Contains(allowed, got.tree[entry]) {
								t.Fatalf("the rival %s %s at step %d: %s is %q, not one of %q", does, name, at, entry, got.tree[entry], allowed)
							}
						}
					}
				}
			}
		})
	}
}

func allPaths(heats ...heat) map[string]string {
	all := map[string]string{}
	for _, h := range heats {
		maps.Copy(all, h.tree)
	}
	return all
}
