package main

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands"
)

func init() {
	register(
		searchRow(goTree, "grep -rn LITERAL", "grep", "-rn", "ErrUnexpectedEOF", "."),
		searchRow(goTree, "rg -n LITERAL", "rg", "-n", "ErrUnexpectedEOF", "."),
		searchRow(goTree, "rg -in TEXT", "rg", "-in", "context deadline", "."),
		searchRow(goTree, "rg -n REGEXP", "rg", "-n", `func \w+Reader\(|TODO`, "."),
		searchRow(goTree, "rg -nw, many matches", "rg", "-nw", "err", "."),
		searchRow(goTree, "rg -c, no literal", "rg", "-c", "[A-Z]{5}[0-9]{3}", "."),
		searchRow(goTree, "rg --files", "rg", "--files", "-tgo", "."),
		searchRow(goTree, "find -name", "find", ".", "-type", "f", "-name", "*_test.go"),
		searchRow(theApp, "grep -rl LITERAL in the app", "grep", "-rl", "useSyncExternalStore", "."),
		searchRow(theApp, "rg -n REGEXP in the app", "rg", "--no-ignore", "-n", `function use\w+Store\(|FIXME`, "."),
		searchRow(theApp, "find -name in the app", "find", ".", "-name", "package.json"),
		Row{Name: "commands/cp -r (ours shares the bytes, GNU copies them)", Target: Faster(2), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				fsys, run := warmSandbox(r, sourceTree(r))
				r.Time(func() { run("cp", "-r", "/src", "/copy") })
				checkCopy(r, fsys.ReadFile, "/copy")
			}},
			{Name: gnu, Run: func(r *Round) {
				d := hostDisk(r)
				sourceTree(r) // reading it warms the page cache
				r.Time(func() { r.Command("", "cp", "-r", r.GoSrc(), d.root+"/copy") })
				r.Command("", "chmod", "-R", "u+w", d.root) // a toolchain in the module cache is read-only
				checkCopy(r, d.readFile, d.root+"/copy")
			}},
		}},
	)
}

const gnu = "GNU on ext4"

// A searched is a tree, and a directory that holds it.
type searched struct {
	tree func(*Round) files
	dir  func(*Round) string
}

var goTree, theApp = searched{sourceTree, (*Round).GoSrc}, searched{appTree, appOnDisk}

// searchRow runs a command that prints lines at the top of a tree. Both sides must print the same ones.
func searchRow(in searched, name string, argv ...string) Row {
	onHost := func(r *Round) func() string {
		dir := in.dir(r)
		return func() string { return r.Command(dir, "env", append([]string{"LC_ALL=C"}, argv...)...) }
	}
	check := func(r *Round, run func() string) {
		var got string
		want := onHost(r)()
		r.Time(func() { got = run() })
		require.NotEmpty(r, want)
		require.Equal(r, slices.Sorted(strings.Lines(want)), slices.Sorted(strings.Lines(got)))
	}
	peer := gnu
	if argv[0] == "rg" {
		peer = "ripgrep on ext4"
	}
	return Row{Name: "commands/" + name, Target: Faster(2), Sides: []Side{
		{Name: ours, Run: func(r *Round) {
			_, run := warmSandbox(r, in.tree(r))
			check(r, func() string { return run(argv...) })
		}},
		{Name: peer, Run: func(r *Round) { check(r, onHost(r)) }},
	}}
}

// warmSandbox returns a session that has a tree at /src, stored and still in memory, and a
// function that runs a confined command there.
func warmSandbox(r *Round, tree files) (*memvfs.FS, func(argv ...string) string) {
	s := newSession(r)
	d := s.disk()
	d.root = "/src"
	r.Check(d.mkdir(d.root, 0o755))
	tree.write(r, d)
	r.Check(d.flush())
	box := sandbox.New(s.FS(), &sandbox.Options{Commands: commands.Table()})
	return s.FS(), func(argv ...string) string {
		cmd := box.Command(r.Context(), sandbox.WorkspaceWrite.Wrap("/", argv...)...)
		cmd.Dir = d.root
		out, err := cmd.Output()
		r.Check(err)
		return string(out)
	}
}

func checkCopy(r *Round, readFile func(string) ([]byte, error), root string) {
	for _, f := range sourceTree(r) {
		if !f.mode.IsDir() {
			data, err := readFile(root + f.name)
			r.Check(err)
			require.True(r, string(f.data) == string(data), f.name)
		}
	}
}
