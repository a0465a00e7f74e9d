package main

import (
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

// The scripts that make what a row works on.
const (
	wideDirectory = `mkdir d e; cd d; seq -f file%05g.txt 20000 | xargs touch`
	deepDirectory = `d=$(printf 'a/%.0s' {1..500}); mkdir -p $d; echo x > $d/f`
	largeFile     = `seq 200000 | sed 's/..$/ the quick fox & jumps/' | sed -E 's/(.*)(.) the/\2\1 the/' > f`
	manyStrings   = `seq 10000 | sed -E 's/(.*)(.)/\2\1 the/' > strings`
	longLine      = `seq -s ' ' 500000 > f`
)

func init() {
	register(
		scriptRow("loop of appends to a file", "", `for ((i = 0; i < 30000; i++)); do echo "line $i" >> log; done; cat log`),
		scriptRow("loop of strings and arrays", "", `for ((i = 0; i < 20000; i++)); do
			p=/src/pkg$i/file.go; s+=" ${p##*/}"; a+=("${p%/*}"); done; echo "$s" "${a[@]}"`),
		scriptRow("loop of reads and pipelines", "seq 20000 > f", `while read -r n; do
			case $n in *00) echo $(echo $n | tr 0 x);; esac; done < f`),
		scriptRow("20,000 in one directory", wideDirectory, `ls -l d | wc -l; mv d/*5.txt e; ls d | (cd d; xargs wc -l) | grep -v total; rm d/*; ls d e`),
		scriptRow("500 levels deep", deepDirectory, `cp -r a b; diff -r a b; find b -type f; rm -rv b | wc`),
		scriptRow("one large file, sorted", largeFile, `sort f | uniq -c | tail -n 1000; sort -n f | head -n 1000`),
		scriptRow("one large file, searched", largeFile, `grep -ow '[0-9]*7' f | wc; sed 's/qu[a-z]*/slow/' f | cat -n | tail`),
		scriptRow("one large file, rearranged", largeFile, `sed -E 's/([0-9]+) (.*) fox ([0-9]+)/\3 \2 \1/' f | tail`),
		scriptRow("one large file, 10,000 fixed strings", largeFile+"; "+manyStrings, `grep -Ff strings f | tail; grep -cwFf strings f`),
		scriptRow("one large file, into an array", largeFile, `mapfile -t a < f; echo "${#a[@]} ${a[-1]}"`),
		scriptRow("one long line", longLine, `grep -o '99[0-9]*' f | wc; sed -E 's/[0-9]+/<&>/g' f | wc; cut -d' ' -f5 f`),
	)
}

// scriptRow times a script after setup has run. Both sides must print the same. Nothing is
// flushed, so the peer works on tmpfs.
func scriptRow(name, setup, script string) Row {
	var want string
	check := func(r *Round, run func(script string) string) {
		var got string
		run(setup)
		r.Time(func() { got = run(script) })
		require.NotEmpty(r, got)
		require.True(r, want == "" || want == got, "the sides print different results")
		want = got
	}
	return Row{Name: "shell/" + name, Target: Faster(1), Sides: []Side{
		{Name: ours, Run: func(r *Round) {
			fsys := newSession(r).FS()
			r.Check(fsys.Mkdir("/work", 0o755))
			box := shell.New(fsys, nil)
			check(r, func(script string) string {
				cmd := box.Command(r.Context(), sandbox.WorkspaceWrite.Wrap("/work", "bash", "-ec", script)...)
				cmd.Dir = "/work"
				out, err := cmd.Output()
				r.Check(err)
				return string(out)
			})
		}},
		{Name: "bash and GNU on tmpfs", Run: func(r *Round) {
			dir := r.TmpfsDir()
			check(r, func(script string) string { return r.Command(dir, "env", "LC_ALL=C", "bash", "-ec", script) })
		}},
	}}
}
