package commands_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

func awkProgram(text string) []string { return []string{"awk", text} }
func jqProgram(text string) []string  { return []string{"jq", "-n", text} }

func TestProgramsEndOnCancel(t *testing.T) {
	const huge = "reduce range(99) as $i (1; [., .])" // small in memory, as its halves are shared
	for _, argv := range [][]string{
		awkProgram(`BEGIN { for (;;); }`),
		awkProgram(`function f(n) { return n ? f(n-1) + f(n-1) : 0 } BEGIN { f(99) }`),
		awkProgram(`BEGIN { ARGC = 1e15 } 1`),
		awkProgram(`BEGIN { system("sleep 1d") }`),
		awkProgram(`BEGIN { "sleep 1d" | getline }`),
		awkProgram(`BEGIN { for (;;) print | "sleep 1d" }`),
		awkProgram(`{}`),
		jqProgram(`last(repeat(empty))`),
		jqProgram(`try until(false; .) catch 0`),
		jqProgram(`range(infinite) | empty`),
		jqProgram(`inputs | empty`),
		jqProgram(huge),
		jqProgram(huge + ` | . == .`),
		jqProgram(huge + ` | contains(.)`),
		jqProgram(huge + ` | .. | empty`),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		cmd := shell.New(memvfs.New(nil), nil).Command(ctx, argv...)
		cmd.Stdin = repeating("1\n")
		assert.ErrorIs(t, cmd.Run(), context.DeadlineExceeded, argv)
		cancel()
	}
}

type repeating string

func (r repeating) Read(buf []byte) (int, error) { return copy(buf, r), nil }

func TestProgramsStayWithinTheLimitOnMemory(t *testing.T) {
	runLimited := func(argv []string) error {
		return shell.New(memvfs.New(nil), &sandbox.Options{MaxBuffered: 4 << 20}).Command(t.Context(), argv...).Run()
	}
	for _, argv := range [][]string{
		awkProgram(`BEGIN { for (;;) a[i++] = sprintf("%9999s", i) }`),
		awkProgram(`BEGIN { for (;;) a[i++][1] }`),
		awkProgram(`function f() { f() } BEGIN { f() }`),
		jqProgram(`[repeat("x" * 9999)]`),
		jqProgram(`try until(false; {a: .}) catch 0`),
		jqProgram(`def f: [f]; try f catch 0`),
	} {
		assert.ErrorIs(t, runLimited(argv), sandbox.ErrLimit, argv)
	}
	// What a program has let go of does not count.
	assert.NoError(t, runLimited(awkProgram(`BEGIN { while (i++ < 1000) a[i % 3] = sprintf("%99999s", i) }`)))
	assert.NoError(t, runLimited(jqProgram(`range(1000) | "x" * 99999 | empty`)))
}

func TestProgramsAreToldWhatStopsThem(t *testing.T) {
	deep := strings.Repeat("(", 5000) + "1" + strings.Repeat(")", 5000)
	for message, programs := range map[string][][]string{
		"nested more than 2000 deep":            {awkProgram(deep), jqProgram(deep), jqProgram(strings.Repeat("1+", 5000) + "1")},
		"a string exceeds the limit of 256 MiB": {awkProgram(`BEGIN { printf "%1000000000d", 1 }`), jqProgram(`"ab" * 1e9`)},
		"limit on nested calls":                 {awkProgram(`function f() { f() } BEGIN { f() }`), jqProgram(`def f: 1 + f; f`)},
		"not supported": {awkProgram(`BEGIN { print |& "cat" }`), awkProgram(`@load "time"`), awkProgram(`BEGIN { PREC = 100 }`),
			awkProgram(`BEGIN { print PROCINFO["pid"] }`), jqProgram(`"a" | test("a"; "l")`), jqProgram("$__loc__,\n$__loc__")},
		"there is only UTC": {{"env", "TZ=Asia/Tokyo", "awk", `BEGIN { print strftime() }`}, {"env", "TZ=Asia/Tokyo", "jq", "-n", "0 | localtime"}},
	} {
		for _, argv := range programs {
			got := run(t, newTree(t, nil), argv...)
			assert.NotZero(t, got.status, message)
			assert.Contains(t, got.stderr, message)
		}
	}
}

func TestAwkSaysWhereItFailed(t *testing.T) {
	for script, message := range map[string]string{
		`awk 'BEGIN {␤ x = 1) }'`:                     "syntax error at source line 2: extra ) that closes nothing",
		`awk 'function f() {␤function g() {}'`:        "syntax error at source line 2: illegal nested function; a } may be missing before it",
		`printf '\n\n]' >b; awk -e '1␤2' -f b`:        "syntax error at source line 3 of file b: unexpected ']'",
		`awk 'NR == 2 {␤ x /= 0 }' fruit.txt`:         "source line 2, record 2 of fruit.txt: division by zero in /=",
		`awk 'END {␤ while (1.5 % (1 - i))␤ i++ }'`:   "source line 2: division by zero in %",
		`awk 'function f() { return }␤END { 1/f() }'`: "source line 2: division by zero in /",
		`awk 'BEGIN { a[1] }␤a' fruit.txt`:            "source line 2, record 1 of fruit.txt: attempt to use an array as a scalar",
		`awk 'BEGIN {␤ x = log(-1) }'`:                "warning: source line 2: log argument out of domain: -1",
		`awk '{ x++ }' fruit.txt none`:                "cannot open 'none': No such file or directory",
	} {
		got := run(t, newTree(t, nil), "bash", "-c", strings.ReplaceAll(script, "␤", "\n"))
		assert.Equal(t, "awk: "+message+"\n", got.stderr, script)
	}
}

func TestProgramsSeeNoHostEnvironment(t *testing.T) {
	t.Setenv("HOST_ONLY", "1")
	got := run(t, newTree(t, nil), "bash", "-c", `awk 'BEGIN { for (k in ENVIRON) print k; system("env") }'; jq -n 'env, $ENV'`)
	assert.Equal(t, 4, strings.Count(got.stdout, "TMPDIR"))
	assert.NotContains(t, got.stdout, "HOST_ONLY")
}

func TestProgramsKeepToTheirGrants(t *testing.T) {
	grants := sandbox.Grants{ReadOnly: []string{"/work/src"}, ReadWrite: []string{sandbox.DevNull}}
	for _, argv := range [][]string{
		awkProgram(`BEGIN { print > "src/main.go" }`),
		awkProgram(`BEGIN { exit (getline < "fruit.txt") < 0 }`),
		awkProgram(`BEGIN { exit system("rm src/main.go") }`),
		awkProgram(`BEGIN { print | "tee src/new"; exit close("tee src/new") }`),
		{"awk", "-i", "inplace", "0", "src/main.go"},
		{"jq", ".", "package.json"},
		{"jq", "-n", "--rawfile", "a", "fruit.txt", "$a"},
		{"bash", "-c", `printf '0a1\n> x\n' | patch src/main.go`},
	} {
		fsys := newTree(t, nil)
		before := describe(t, fsys, fsys.ReadDir, "work")
		got := run(t, fsys, grants.Wrap(argv...)...)
		assert.Equal(t, sandbox.Denied, sandbox.Classify(got.status, []byte(got.stderr)), "%s: %s", argv, got.stderr)
		assert.Equal(t, before, describe(t, fsys, fsys.ReadDir, "work"), argv)
	}
}

func TestAwkLeavesAFileThatItFailsToEdit(t *testing.T) {
	fsys := newTree(t, nil)
	got := run(t, fsys, "awk", "-i", "inplace", `{ print 1 / (NR - 3) }`, "fruit.txt")
	assert.Contains(t, got.stderr, "division by zero")
	assert.Equal(t, startingFiles["fruit.txt"], run(t, fsys, "cat", "fruit.txt").stdout)
}

// gawk has --csv only from release 5.3 on, so this is not in the corpus.
func TestAwkReadsCSV(t *testing.T) {
	fsys := newTree(t, nil)
	require.NoError(t, fsys.WriteFile("/work/f", []byte("\uFEFFa,\"b,\"\"c\"\"\",\r\n\"d\r\ne\",,f"), 0o644))
	got := run(t, fsys, "awk", "--csv", "-v", "OFS=|", `{ print NF, $1, $2, $3 }`, "f")
	assert.Equal(t, "3|a|b,\"c\"|\n3|d\ne||f\n", got.stdout)
}
