package commands_test

import (
	"bytes"
	"context"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands"
)

// fuzzArguments gives a command any arguments, separated by spaces. It must not panic, nor
// garble a message.
func fuzzArguments(f *testing.F, command string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arguments string) {
		if strings.Contains(arguments, "\x00") {
			t.Skip("no argument can hold a NUL")
		}
		fsys := memvfs.New(&memvfs.Options{MaxBytes: 1 << 20})
		require.NoError(t, fsys.MkdirAll("/d/e", 0o755))
		require.NoError(t, fsys.WriteFile("/d/f", []byte("a,b 1\n\n2 \xff"), 0o644))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var stderr bytes.Buffer
		box := sandbox.New(fsys, &sandbox.Options{Commands: commands.Table()})
		cmd := box.Command(ctx, strings.Split(strings.TrimSpace(command+" "+arguments), " ")...)
		cmd.Stdin, cmd.Stderr = strings.NewReader("a,b 1\n\n2 \xff"), &stderr
		_ = cmd.Run() // most arguments are wrong
		require.NotContains(t, stderr.String(), "internal error")
		if !strings.Contains(arguments, "%") {
			require.NotContains(t, stderr.String(), "%!")
		}
	})
}

func FuzzFind(f *testing.F) {
	fuzzArguments(f, "find", `d ( -name [a-f]* -o ! -type d,l ) -size -2k -printf %-5p%T@\n`, "-L . -perm -u+x -prune -o -mtime +1.5",
		"d -regex .*f -exec cat {} + -execdir ls {} ; -newermt yesterday -delete")
}

func FuzzTr(f *testing.F) {
	fuzzArguments(f, "tr", `-cs [:alpha:]\n\101-z [x*3][y*]`, "-d [=a=]-", "-t abc x")
}

func FuzzChmod(f *testing.F) {
	fuzzArguments(f, "chmod", "-Rv u+rwX,go=u-w,+t d", "00755 d/f", "-x d")
}

func FuzzOtherArguments(f *testing.F) {
	fuzzArguments(f, "", "sort -t, -k2.1b,3nr -k1V", "cut -d, -f1,3-4,-2 --complement", "date -d 2024-01-02T03:04 +%3N%-d%:z",
		"seq -w -1.5 0.25 1", "seq -f %05.1f 3", "stat --printf=%#5a%.3Y d", "head -n-1K d/f", "tail -5c", "xargs -I{} -d, basename {}",
		"touch -t 01020304.05 x", "grep -A1 -ob -e a d/f", "diff -bU0 d/f -", "tar cvf x d", "uniq -f1 -s1", "cp -a d/. x", "ls -lRh")
}

// fuzzText gives a command any text, as its program or its input. It must not panic.
func fuzzText(f *testing.F, command func(text string) (argv []string, input string), seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		fsys := memvfs.New(&memvfs.Options{MaxBytes: 1 << 20})
		require.NoError(t, fsys.WriteFile("/f", []byte("a\nb\nc\nd"), 0o644))
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		var stderr bytes.Buffer
		argv, input := command(text)
		cmd := sandbox.New(fsys, &sandbox.Options{Commands: commands.Table(), MaxBuffered: 16 << 20}).Command(ctx, argv...)
		cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
		_ = cmd.Run() // most texts are wrong
		require.NotContains(t, stderr.String(), "internal error")
	})
}

// corpusPrograms returns what the corpus gives a command in single quotes.
func corpusPrograms(f *testing.F, command string) (programs []string) {
	text, err := os.ReadFile("testdata/" + command + ".txt")
	require.NoError(f, err)
	for _, match := range regexp.MustCompile(`'([^'\n]{9,})'`).FindAllStringSubmatch(string(text), testenv.Size(20, -1)) {
		programs = append(programs, match[1])
	}
	return programs
}

func FuzzAwk(f *testing.F) {
	fuzzText(f, func(text string) ([]string, string) { return []string{"awk", "--", text}, "a,b 1\n\n2 é\xff" }, corpusPrograms(f, "awk")...)
}

func FuzzJq(f *testing.F) {
	fuzzText(f, func(text string) ([]string, string) {
		return []string{"jq", "--", text}, `{"a": [1, {"b": null}], "name": "é"} [3, 1.10, [2]] "a b" 1`
	}, corpusPrograms(f, "jq")...)
}

func FuzzJSON(f *testing.F) {
	const filter = `., (try fromjson catch . | tojson | fromjson), tostream`
	options := []string{"-c", "--stream", "--seq", "-Rs"}
	fuzzText(f, func(text string) ([]string, string) {
		return []string{"jq", options[len(text)%len(options)], filter}, text
	},
		`{"a": [1.50, -2e400, true], "\ud83d\ude00\n": {}} nan`, "\x1e[1\x1e2\n", "\uFEFF[[], null]")
}

func FuzzPatch(f *testing.F) {
	fuzzText(f, func(text string) ([]string, string) { return []string{"patch", "-tl"}, text },
		"--- f\n+++ f\n@@ -1,2 +1,2 @@\n a\n-b\n+x\n@@ -4 +4,0 @@\n-d\n\\ No newline\n",
		"*** f\n--- f\n***************\n*** 1,3 ****\n  a\n! b\n  c\n--- 1,3 ----\n  a\n! x\n  c\n",
		"Index: f\n1,2c1\n< a\n< b\n---\n> x\n3a3\n> y\n",
		"diff --git a/f \"b/g\"\nold mode 100644\nnew mode 100755\nrename from f\nrename to g\n")
}
