package shell_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// run returns both streams of a script, and after them its status.
func run(t *testing.T, fsys *memvfs.FS, script string) string {
	cmd := shell.New(fsys, nil).Command(t.Context(), "bash", "-c", script)
	out, err := cmd.CombinedOutput()
	if err != nil {
		require.ErrorAs(t, err, new(*sandbox.ExitError))
	}
	return fmt.Sprint(string(out), cmd.ExitCode())
}

func TestNothingOfTheHost(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tool"), []byte("echo host\n"), 0o755))
	t.Setenv("HOST_VARIABLE", "host")
	for script, want := range map[string]string{
		`echo "[$HOST_VARIABLE]"; env`: "[]\nHOME=/\nPATH=/usr/local/bin:/usr/bin:/bin\nPWD=/\nSHLVL=1\n0",
		`echo ~root ~`:                 "~root /\n0",
		`cd "$D" 2>&- || test -r "$D/tool" || echo "$D"/* | wc -w`:                                      "1\n0",
		`PATH=$D; command -v tool || type -t tool || . tool 2>&-`:                                       "1",
		`TMPDIR=$D; echo x 2>&- > "$D/sh-interp-1"`:                                                     "1",
		`TMPDIR=$D; cat <(echo x)`:                                                                      "x\n0",
		`mkdir /v; cd /v; echo : > s; chmod +x s; PATH=/v; test -x s -a -O s && pwd -P && command -v s`: "/v\n/v/s\n0",
	} {
		assert.Equal(t, want, run(t, memvfs.New(nil), "D='"+filepath.ToSlash(dir)+"'; "+script), script)
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Len(t, left, 1)
}

func TestFailedWriteFailsItsCommand(t *testing.T) {
	for _, writer := range []string{"echo $x", "printf %s $x", "/bin/echo $x", "cat <<< $x", "declare -p x", "x=$x env", "yes", "{ echo $x; }", "sh -c 'echo $0' $x"} {
		got := run(t, memvfs.New(&memvfs.Options{MaxBytes: 4}), "x=0123456789; "+writer+" > f")
		assert.Regexp(t, `^[^\n]*No space left on device\n(1|125)$`, got, writer)
	}
}

func TestExecClosesItsFiles(t *testing.T) {
	fsys := memvfs.New(nil)
	assert.Equal(t, "0", run(t, fsys, "exec 3> a > b; echo x; echo y >&3; (exec 4> c; echo z >&4) & wait; rm a b c"))
	assert.Zero(t, fsys.Usage().Bytes, "an open file keeps its bytes")
}

func TestLineEndsAndEncodings(t *testing.T) {
	const script = "#!/bin/bash\n# comment\nif true; then\n  echo ok\nfi\n"
	crlf := strings.ReplaceAll(script, "\n", "\r\n")
	for text, want := range map[string]string{
		crlf:                            "^ok\n0$",
		"\ufeff" + crlf:                 "^ok\n0$",
		"echo a\r\necho b":              "^a\nb\n0$",
		"x='a\r\nb'\r\necho \"$x\"\r\n": "^a\nb\n0$",
		"cat <<E\r\na\r\nE\r\n":         "^a\n0$",
		"echo a \\\r\n b\r\n":           "^a b\n0$",
		"echo a\necho b\r\n":            "mixes LF and CRLF",
		"# comment\recho a\r":           "CR line ends",
		"\xff\xfee\x00c\x00h\x00o\x00":  "UTF-16",
		"\ufeff" + script:               "^ok\n0$",
		"# caf\xe9\necho \xe9 | wc -c":  "^2\n0$",
		"cat <<E\na\r\nE\necho '\r'":    "^a\r\n\r\n0$",
	} {
		fsys := memvfs.New(nil)
		require.NoError(t, fsys.WriteFile("/s", []byte(text), 0o755))
		for _, how := range []string{"bash s", "bash < s", ". ./s"} {
			assert.Regexp(t, want, run(t, fsys, how), "%s of %q", how, text)
		}
	}
	fsys := memvfs.New(nil)
	require.NoError(t, fsys.WriteFile("/s", []byte(crlf), 0o755))
	assert.Equal(t, "ok\n0", run(t, fsys, "./s"))
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	for script, name := range map[string]string{
		"set -m": "monitor", "shopt -s extdebug": "extdebug", "ulimit -n 9": "ulimit", "exec -a x sh": "-a is not supported",
		"TZ=Asia/Tokyo printf '%(%H)T'": "Asia/Tokyo", "kill -STOP $$": "SIGSTOP", "env -v": "-v", "echo $((1.5))": "floating point",
		"echo '#!/usr/bin/python3' > s; chmod +x s; ./s": "python3",
	} {
		assert.Regexp(t, name+".*\n[1-9][0-9]*$", run(t, memvfs.New(nil), script))
	}
}

// For each of these, bash gives what neither its manual nor the script's author says.
func TestWordsThatBashMisreadsAreRefused(t *testing.T) {
	for _, script := range []string{
		`IFS=; echo ${a[@]%x}`, `IFS=:; echo ${v:+${a[@]}}`, `echo ${v/x/"${a[@]}"}`, `echo "${a[*]%x}${a[@]}"`,
		`echo "${v:+${a[@]}}${a[*]@Q}"`, `echo "${v:+\ ${a[@]}}"`, `echo "${v:+$v"more"}"`,
		`echo "${v:+"$v"more}"`, `echo "${v:+"$v""more"}"`,
	} {
		assert.Regexp(t, `\Abash: .*not supported.*\n1\z`, run(t, memvfs.New(nil), "a=('b c' x); v=x; "+script))
	}
}

func TestLoginShell(t *testing.T) {
	assert.Equal(t, "a\nb\n0", run(t, memvfs.New(nil), "bash -lc 'echo a'; /bin/bash --noprofile --norc -l -c 'echo b'"))
}

func TestInteractive(t *testing.T) {
	cmd := shell.New(memvfs.New(nil), nil).Command(t.Context(), "bash", "-i")
	in, out := cmd.StdinPipe(), bufio.NewReader(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	exchange := func(typed, want string) {
		t.Helper()
		fmt.Fprint(in, typed)
		got, err := out.Peek(len(want))
		require.NoError(t, err)
		require.Equal(t, want, string(got))
		_, _ = out.Discard(len(want))
	}
	exchange("", "/$ ")
	exchange("\n", "/$ ")
	exchange("x=kept; mkdir d; cd d\n", "/d$ ")
	exchange("if true\n", "> ")
	exchange("then echo a; fi\n", "a\n/d$ ")
	exchange("fi\n", "bash: syntax error near unexpected token `fi'\n/d$ ")
	exchange(": ${u?}\n", "bash: u: parameter not set\n/d$ ")
	exchange("echo busy; while :; do :; done\n", "busy\n")
	cmd.Interrupt()
	exchange("", "/d$ ")
	exchange("echo $? $x; sleep 1000 & exit 4\n", "130 kept\n")
	assert.Equal(t, &sandbox.ExitError{Status: 4}, cmd.Wait())
}

func TestJobsOutliveTheirCommand(t *testing.T) {
	box := shell.New(memvfs.New(nil), nil)
	output := func(argv ...string) string {
		out, _ := box.Command(t.Context(), argv...).CombinedOutput()
		return string(out)
	}
	for _, job := range []string{
		"sleep 1d >/dev/null 2>&1", "{ sleep 1d; } &>log", "(cd / && sleep 1d &>log)", "sleep 1d 2>&1 | cat &>log", "bash -c 'sleep 1d' &>log",
	} {
		cmd := box.Command(t.Context(), "bash", "-c", job+" & echo $! > pid; echo started")
		out, err := cmd.Output()
		require.NoError(t, err, job)
		assert.Equal(t, "started\n", string(out), job)
		assert.Contains(t, output(sandbox.ReadOnly.Wrap("", "bash", "-c", "kill $(<pid)")...), "not permitted", job)
		assert.Equal(t, "0\n", output("bash", "-c", "kill $(<pid); echo $?"), job)
		require.NoError(t, cmd.WaitJobs())
	}
	assert.Equal(t, "early\nlate\n", output("bash", "-c", "{ until [ -e go ]; do sleep 0.001; done; echo late; } & echo early; : > go"))

	ctx, cancel := context.WithCancel(t.Context())
	cmd := box.Command(ctx, "bash", "-c", "sleep 1d &>log &")
	require.NoError(t, cmd.Run())
	cancel()
	assert.ErrorIs(t, cmd.WaitJobs(), context.Canceled)
}

func TestTextIsUTF8ByDefault(t *testing.T) {
	assert.Equal(t, "1 É\n2\n0", run(t, memvfs.New(nil), `x=é; echo ${#x} ${x^}; LC_ALL=C; echo ${#x}`))
}

func TestExtglobHoldsOnItsOwnLine(t *testing.T) {
	assert.Equal(t, "keep\n0", run(t, memvfs.New(nil), `shopt -s extglob; touch a keep; k=keep; rm !($k); ls`))
}

func TestEndlessScriptsEndWithTheirContext(t *testing.T) {
	for _, script := range []string{
		"while :; do :; done", "for ((;;)); do :; done", "until false; do x=$(:); done", "yes > /dev/null", "yes | while read; do :; done",
		"sleep 1000", "sleep 1000 &", "trap 'kill $$' TERM; kill $$", "sleep 1000 & wait", "(sleep 1000 &)", "x=$(sleep 1000)", "cat <(sleep 1000)", "exec 3> >(cat); wait", "yes >&2",
		"trap 'while :; do :; done' EXIT", "while :; do sh -c 'exit 1' || continue; done", "cat /dev/zero > /dev/null",
		"printf -v x %9999s; until [[ $x == !(a)!(b)!(c)d ]]; do :; done", "printf -v x %999999s; echo ${x//+( )a/} ${x%%*( )*( )*( )b}; while :; do :; done",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		assert.ErrorIs(t, shell.New(memvfs.New(nil), nil).Command(ctx, "bash", "-c", script).Run(), context.DeadlineExceeded, script)
		cancel()
	}
}

func TestWaitingEndsWithTimeoutAndKill(t *testing.T) {
	// Descriptor 3 is never written, 4 is never read, and the input comes only after the output.
	for _, blocked := range []string{"cat", "cat <&3", "cat /dev/fd/3", "read", "mapfile -u 3", ". /dev/fd/3", "x=$(cat)", "yes >&4",
		"yes 2>&4 > /dev/stderr", "while :; do printf %9999s; done >&4", "cat | cat"} {
		in, typed := io.Pipe()
		cmd := shell.New(memvfs.New(nil), nil).Command(t.Context(), "bash", "-c", `exec 3< <(sleep 1d); a=$!; exec 4> >(sleep 1d); b=$!
			timeout 0.01 sh -c "$0"; echo $?
			{ eval "$0"; } <&3 & sleep 0.01; kill $!; wait $!; echo $?
			read -t 0.01; echo $?
			kill $a $b; cat`, blocked)
		cmd.Stdin = in
		out := cmd.StdoutPipe()
		require.NoError(t, cmd.Start())
		statuses := make([]byte, 12)
		_, err := io.ReadFull(out, statuses)
		require.NoError(t, err)
		assert.Equal(t, "124\n143\n142\n", string(statuses), blocked)
		fmt.Fprint(typed, "not lost")
		require.NoError(t, typed.Close())
		rest, err := io.ReadAll(out)
		require.NoError(t, err)
		assert.Equal(t, "not lost", string(rest), blocked)
		require.NoError(t, cmd.Wait())
	}
}

func TestRunawayScriptsEndAtALimit(t *testing.T) {
	const processes, nesting, memory, size = "256 processes", "nested more than", "256 MiB", "4 MiB"
	const big = "printf -v x %20000000s; "
	nested := func(open, shut string, n int) string { return strings.Repeat(open, n) + "1" + strings.Repeat(shut, n) }
	for script, limit := range map[string]string{
		`p=$(printf "a{999}%.0s" {1..2000}); [[ a =~ $p ]]`: "compiles to more than",
		":(){ :|:& };:": processes, "f() { f & f & wait; }; f": processes, "while :; do sleep 1000 & done": processes,
		"f() { echo $(f); }; f": processes, "f() { cat <(f); }; f": processes, "echo 'sh s' > s; sh s": processes,
		"echo './s' > s; chmod +x s; ./s": processes, strings.Repeat("env ", 300) + "true": processes,

		"f() { f; }; f": nesting, "x='eval $x'; eval $x": nesting, "echo '. ./s' > s; . ./s": nesting, "x=x; echo $((x))": nesting,
		"x='a[x]'; echo $((x))": nesting, "declare -n r='a[$r]'; echo $r": nesting, "test $(printf '( %.0s' {1..5000})": nesting,
		strings.Repeat("command ", 5000): nesting, nested("( ", " )", 500_000): nesting, nested("${x:-", "}", 200_000): nesting,
		"echo $((" + nested("(", ")", 500_000) + "))": nesting, "x='" + nested("(", ")", 500_000) + "'; ((x))": nesting,
		"((" + nested("1**", "", 50_000) + "))": nesting, "echo " + nested("{a,", "}", 5000): nesting,

		"echo {1..9999999999}" + strings.Repeat("x", testenv.Size(1000, 0)): memory,
		big + "echo \"$x\"{a,b}{a,b}{a,b}{a,b}{a,b}":                        memory, "x=a; while :; do x=$x$x; done": memory,
		big + "y=${x//?/$x}": memory, big + "while :; do a+=(\"$x\"); done": memory, big + "f() { f \"$x\"; }; f": memory,
		big + "while :; do set -- \"$@\" \"$x\"; done": memory, big + "while :; do exec {fd}<<< $x; done": memory,
		"x=$(yes)": memory, "printf %999999999999s": memory, big + "export x; f() { sh -c f; }; export -f f; f": memory,

		"shopt -s expand_aliases; alias a0=:; for i in {1..40}; do alias a$i=\"a$((i-1));a$((i-1))\"; done\na40": memory,
		"x='" + nested("@(", ")", 5000) + "'; [[ a = $x ]]":                                                      "200 groups",
		"yes '# x' | tr -d '\\n' | sh":                                                                           size,
	} {
		t.Run(script[:min(len(script), 60)], func(t *testing.T) {
			err := shell.New(memvfs.New(nil), nil).Command(t.Context(), "bash", "-c", script).Run()
			assert.ErrorIs(t, err, sandbox.ErrLimit)
			assert.ErrorContains(t, err, limit)
		})
	}
}

func TestLongScriptsGiveTheirMemoryBack(t *testing.T) {
	// Each line, if it kept what it used, would pass the limit.
	got := run(t, memvfs.New(nil), `printf -v x %1000000s
		f() { local y=$x; set -- "$x"; }
		for i in {1..300}; do y=$x; a=("$x"); a[1]=$x; unset a; f; z=$x :; (y=$x); : <<< $x; set -- "$x"; : & wait; done
		for ((i = 0; i < 300 + ${#x} * 0; i++)); do [[ $x ]]; done; echo $i`)
	assert.Equal(t, "300\n0", got)
}

func FuzzShell(f *testing.F) {
	for _, script := range []string{
		`a=(1 "2 3"); declare -A m=([k]=v); echo "${a[@]:1}" ${!m[@]} ${x:-${a/#1/&}} $((a[0]++ ? 2#1 : 0x3)) {a,b}{1..2} ~ *`,
		`printf '%-*.*s %q %b %05d %g\n' 3 1 a 'b c' '\0101' "'x" 1e3; read -ra v -d , <<< $'a\x41,'; getopts a: o -a1`,
		"f() { local -n r=$1; [[ $r =~ (a)|b && ! -f x || 1 -lt 2 ]]; }; f x 2>&1 | cat <<-E\n\t$(f y) `:`\nE\n[ ! a -o \\( b = c \\) ]",
		`case ${1@Q} in !(a)|[[:alpha:]]) exec {fd}>f;& *) trap : EXIT;; esac; for ((;;)); do break 2; done; let 'x = 1' y++`,
		"() :", "cat <<E $& \n done",
	} {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		box := sandbox.New(memvfs.New(&memvfs.Options{MaxBytes: 1 << 20}), &sandbox.Options{Commands: shell.Table(), MaxOutput: 1 << 20})
		cmd := box.Command(ctx, "bash", "-c", script)
		out, _ := cmd.CombinedOutput()
		_ = cmd.WaitJobs()
		require.NotContains(t, string(out), ": internal error: ")
	})
}

func TestFallback(t *testing.T) {
	fsys := memvfs.New(nil)
	require.NoError(t, fsys.MkdirAll("/work/src", 0o755))
	require.NoError(t, fsys.WriteFile("/work/binary", []byte("\x7fELF\x00"), 0o755))
	require.NoError(t, fsys.WriteFile("/work/script", []byte("#!/usr/bin/env node\n"), 0o755))
	box := shell.New(fsys, &sandbox.Options{Fallback: func(name string) sandbox.Command {
		if name != "node" && name != "/work/binary" {
			return nil
		}
		return func(_ context.Context, p *sandbox.Process) int {
			fmt.Fprintln(p.Stdout, p.Args, p.FS.Grants())
			return 3
		}
	}})
	for script, want := range map[string]string{
		"node -v; echo $?":          "[node -v] {[] [/]}\n3\n",
		"command -v node":           "/usr/bin/node\n",
		"/usr/bin/node":             "[/usr/bin/node] {[] [/]}\n",
		"/work/binary a":            "[/work/binary a] {[] [/]}\n",
		"/work/script a":            "[node /work/script a] {[] [/]}\n",
		"git 2>&1 | head -1":        "bash: line 1: git: command not found\n",
		"git 2>&1 | grep -c native": "1\n",
		"git; echo $?":              "127\n",
		"landlock-run --ro /work --rw /work/src -- landlock-run --rw / -- node": "[node] {[/work] [/work/src]}\n",
	} {
		out, _ := box.Command(t.Context(), "bash", "-c", script).Output()
		assert.Equal(t, want, string(out), script)
	}
}
