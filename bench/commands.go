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
		searchRow("commands/grep -rn LITERAL", "grep", "-rn", "ErrUnexpectedEOF", "."),
		searchRow("commands/grep -rn LITERAL, common letters", "grep", "-rn", "interesting", "."),
		searchRow("commands/rg -n LITERAL", "rg", "-n", "ErrUnexpectedEOF", "."),
		searchRow("commands/rg -in TEXT", "rg", "-in", "context deadline", "."),
		searchRow("commands/rg -n REGEXP", "rg", "-n", `func \w+Reader\(|TODO`, "."),
		searchRow("commands/rg -nw, many matches", "rg", "-nw", "err", "."),
		searchRow("commands/rg -c, no literal", "rg", "-c", "[A-Z]{5}[0-9]{3}", "."),
		searchRow("commands/rg -U", "rg", "-Un", `err != nil \{\s+panic`, "."),
		searchRow("commands/rg --files", "rg", "--files", "-tgo", "."),
		searchRow("commands/find", "find", "."),
		searchRow("commands/find -name", "find", ".", "-type", "f", "-name", "*_test.go"),
		Row{Name: "commands/cp -r", Target: Faster(2), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				fsys, run := warmSandbox(r)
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

// searchRow runs a command that prints lines at the top of Go's source. Both sides must print the same ones.
func searchRow(name string, argv ...string) Row {
	runGNU := func(r *Round) string { return r.Command(r.GoSrc(), "env", append([]string{"LC_ALL=C"}, argv...)...) }
	check := func(r *Round, run func() string) {
		var got string
		want := runGNU(r)
		r.Time(func() { got = run() })
		require.NotEmpty(r, want)
		require.Equal(r, slices.Sorted(strings.Lines(want)), slices.Sorted(strings.Lines(got)))
	}
	peer := gnu
	if argv[0] == "rg" {
		peer = "ripgrep on ext4"
	}
	return Row{Name: name, Target: Faster(2), Sides: []Side{
		{Name: ours, Run: func(r *Round) {
			_, run := warmSandbox(r)
			check(r, func() string { return run(argv...) })
		}},
		{Name: peer, Run: func(r *Round) { check(r, func() string { return runGNU(r) }) }},
	}}
}

// warmSandbox returns a session that has Go's source at /src, stored and still in memory, and a
// function that runs a confined command there.
func warmSandbox(r *Round) (*memvfs.FS, func(argv ...string) string) {
	s := newSession(r)
	d := s.disk()
	d.root = "/src"
	r.Check(d.mkdir(d.root, 0o755))
	sourceTree(r).write(r, d)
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
