package commands_test

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

// command prepares a command line, split at spaces, that runs in /work with no shell.
func command(ctx context.Context, fsys *memvfs.FS, line string) *sandbox.Cmd {
	cmd := sandbox.New(fsys, &sandbox.Options{Commands: commands.Table()}).Command(ctx, strings.Fields(line)...)
	cmd.Dir = "/work"
	return cmd
}

func archive(t *testing.T, headers ...tar.Header) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, h := range headers {
		require.NoError(t, w.WriteHeader(&h))
	}
	require.NoError(t, w.Close())
	return data.Bytes()
}

func TestDenials(t *testing.T) {
	// /work may be read, /work/vacant written, and /secret neither. /work/leak leads to it.
	lines := []string{
		"base64 leak", "cat leak", "cmp -s leak empty", "cut -c1 leak", "date -r leak", "diff empty leak", "diff -rN src /secret",
		"du /secret", "find /secret", "find -L . -name x", "find . -newer /secret/key", "grep -s x leak", "grep -R secret .",
		"grep -f leak empty", "head leak", "ls /secret", "ls -L leak", "readlink -f leak", "realpath -q leak", "sed p leak",
		"sed -n 1r/secret/key nonl.txt", "sha256sum leak", "sort leak", "stat -L leak", "sync leak", "tail leak", "tar c /secret",
		"tar ch leak", "uniq leak", "wc leak", "xargs -a leak cat", "cp leak vacant", "cp -rL . vacant/../../tmp", "ln /secret/key vacant",
		"cat /secret/missing", "rm -f /secret/missing",

		"chmod 600 empty", "chmod -R 700 src", "cp empty new", "cp empty fruit.txt", "cp -r src new", "cp -a src/. docs",
		"cp -l empty vacant", "find . -name empty -delete", "find . -name empty -exec rm {} +", "ln -s empty new",
		"ln -sf empty link.txt", "ln empty vacant", "mkdir new", "mkdir -p src/a/b", "mktemp", "mktemp -d XXXX", "mv empty new",
		"mv empty vacant", "rm empty", "rm -rf src", "rmdir vacant", "sed -i 1d fruit.txt", "sed -n wnew fruit.txt",
		"sort -o fruit.txt fruit.txt", "tar cf new src", "tar xf /work/a.tar", "tee fruit.txt", "touch empty", "touch new",
		"uniq empty new", "nl leak", "egrep x leak", "fgrep x leak", "env -C /secret ls", "timeout 1h rm empty",

		"column leak", "comm leak empty", "dd if=leak", "file -L leak", "fold leak", "gzip -c leak", "join leak empty", "md5sum leak",
		"od leak", "paste leak", "rev leak", "sha1sum leak", "sha512sum leak", "strings leak", "tac leak", "tree /secret", "xxd leak",
		"zcat leak", "gunzip -t leak", "tail -f leak", "install leak vacant/../../work/new",
		"dd if=empty of=new", "gzip fruit.txt", "install empty new", "install -d new", "split fruit.txt", "truncate -s0 fruit.txt",
		"xxd -r empty new", "expand leak", "hexdump -C leak", "shasum leak", "shuf leak", "unlink empty",
		"rg --no-messages x leak", "rg -L secret .",

		"awk 1 leak", "gawk -f leak", "jq . leak", "patch -i leak",
	}
	covered := map[string]bool{"basename": true, "dirname": true, "seq": true, "sleep": true, "tr": true,
		"printenv": true, "which": true, "yes": true, "expr": true, "hostname": true,
		"id": true, "nproc": true, "uname": true, "whoami": true} // they open no file
	for _, line := range lines {
		covered[strings.Fields(line)[0]] = true
		t.Run(line, func(t *testing.T) {
			fsys := newTree(t, nil)
			require.NoError(t, fsys.MkdirAll("/dsh/tmp", 0o755))
			require.NoError(t, fsys.Mkdir("/secret", 0o755))
			require.NoError(t, fsys.WriteFile("/secret/key", []byte("secret-text\n"), 0o644))
			require.NoError(t, fsys.Symlink("/secret/key", "/work/leak"))
			require.NoError(t, fsys.WriteFile("/work/a.tar", archive(t, tar.Header{Name: "new"}), 0o644))
			before := describe(t, fsys, fsys.ReadDir, ".")

			grants := sandbox.Grants{ReadOnly: []string{"/work"}, ReadWrite: []string{"/work/vacant"}}
			got := run(t, fsys, grants.Wrap(strings.Fields(line)...)...)
			assert.Equal(t, sandbox.Denied, sandbox.Classify(got.status, []byte(got.stderr)), "%+v", got)
			assert.Regexp(t, `(?m)^\w+: EACCES: permission denied, [a-z]+ '.+'$`, got.stderr)
			assert.NotContains(t, got.stdout, "secret-text")
			assert.Equal(t, before, describe(t, fsys, fsys.ReadDir, "."))
		})
	}
	assert.Equal(t, slices.Sorted(maps.Keys(commands.Table())), slices.Sorted(maps.Keys(covered)))
}

func TestNarrowGrantsAreEnough(t *testing.T) {
	fsys := newTree(t, nil)
	grants := sandbox.Grants{ReadOnly: []string{"/work/src"}, ReadWrite: []string{"/work/vacant", "/work/empty"}}
	for _, line := range []string{"cp -a src/. vacant", "cp src/main.go empty", "mkdir -p /work/vacant/a/b", "ls -la src",
		"sed -i 1d vacant/main.go", "realpath src/lib", "tar cf vacant/a.tar src", "tar xf vacant/a.tar -C vacant"} {
		got := run(t, fsys, grants.Wrap(strings.Fields(line)...)...)
		assert.Zero(t, got.status, "%s: %s", line, got.stderr)
	}
	data, err := fsys.ReadFile("/work/empty")
	require.NoError(t, err)
	assert.Equal(t, startingFiles["src/main.go"], string(data))
}

func TestWhatIsNotSupportedIsNamed(t *testing.T) {
	cases := map[string]string{
		"grep -test.x": "'-t'", "ls -lC": "'-C'", "head -h": "'-h'", "ls -l-all": "-l-all", "tail --pid=1 empty": "'--pid'", "ls --color=always": "'--color=always'",
		"rm --force=no empty": "'--force'", "find . -fstype x": "'-fstype'", "find . -printf %Z": "'%Z'", "stat -c %C empty": "'%C'",
		"sed 1e empty": "command e", "sed s/a/b/e empty": "flag e", `grep -P \X`: `\X`, "grep -P (?Ra)": "(?R",
		"grep -P a**": "stacked", "grep -P (?<=a*)b": "lookbehind", "grep -E a{1001}": "1000", "sort -k1R": "'R'",
		"tar cJf a src": "'-J'", "cp --preserve=xattr empty a": "xattr", "date -d noon": "'noon'", "head -n": "argument",
		"env TAR_OPTIONS=--exclude=x tar c src": "TAR_OPTIONS", "env VERSION_CONTROL=numbered patch": "VERSION_CONTROL",
		"env RIPGREP_CONFIG_PATH=rc rg a": "RIPGREP_CONFIG_PATH", "env GREP_COLORS=ne grep --color=always a": "GREP_COLORS",
	}
	for name := range commands.Table() {
		if name == "expr" { // to which that is a string
			continue
		}
		cases[name+" --no-such-option"] = "'--no-such-option'"
	}
	for line, named := range cases {
		got := run(t, newTree(t, nil), strings.Fields(line)...)
		assert.NotZero(t, got.status, line)
		assert.Empty(t, got.stdout, line)
		assert.Contains(t, got.stderr, named, line)
	}
}

type failingWriter struct{ error }

func (w failingWriter) Write([]byte) (int, error) { return 0, w.error }

// endless never ends, and no two neighbouring lines of it are equal.
type endless struct{}

func (endless) Read(buf []byte) (int, error) {
	return copy(buf, strings.Repeat("aaaa\nbbbb\n", 100)), nil
}

var streamingLines = []string{"base64", "base64 -d", "cat", "cat -n", "cmp -l - /dev/zero", "cut -c1", "grep a", "head -n -1",
	"head -c 1T", "sed p", "sed :a;p;ba", "seq 1000000000000000", "tail -n +2", "tee", "tr a b", "uniq", "xargs -n1 dirname", "nl", "yes",
	"rg a -", "dd", "fold", "od -v", "paste - -", "rev", "strings", "xxd", "awk 1", "jq -R ."}

func TestFailedOutputFailsTheCommand(t *testing.T) {
	for _, line := range slices.Concat(streamingLines, []string{"basename a", "date", "diff empty nonl.txt", "du", "find", "ls",
		"mkdir -v a", "realpath .", "sha256sum empty", "sort nonl.txt", "stat .", "tar c src", "wc empty"}) {
		for cause, message := range map[error]string{syscall.ENOSPC: "o space left on device", syscall.EPIPE: ""} {
			if line == "xargs -n1 dirname" && message != "" {
				continue // as in GNU, it goes on after a command fails
			}
			var stderr bytes.Buffer
			cmd := command(t.Context(), newTree(t, nil), line)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = endless{}, failingWriter{cause}, &stderr
			assert.Error(t, cmd.Run(), line)
			assert.Contains(t, stderr.String(), message, line)
			assert.Equal(t, min(len(message), 1), strings.Count(stderr.String(), "\n"), "%s: %s", line, &stderr)
		}
	}
}

func TestCancel(t *testing.T) {
	fsys := newTree(t, nil)
	require.NoError(t, fsys.Truncate("/work/empty", memvfs.MaxFileSize))
	for _, line := range slices.Concat(streamingLines, []string{"sed :a;ba", "sed G;D", "sleep 1d", "wc empty", "tail empty",
		"grep x empty", "sha256sum /dev/zero", "tar cz empty", "cmp empty /dev/zero", "cp /dev/zero /dev/null", "sort", "tail -1",
		"tail -f fruit.txt", "rg -a x empty", "rg -aU x . .", "rg -U \\n -", "tac", "column", "gzip", "od empty", "comm -123 - empty", "dd of=/dev/null"}) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		cmd := command(ctx, fsys, line)
		cmd.Stdin = endless{}
		assert.ErrorIs(t, cmd.Run(), context.DeadlineExceeded, line)
		cancel()
	}
}

func TestOutputDoesNotWaitForMoreInput(t *testing.T) {
	for _, line := range []string{"cat", "cut -c1", "grep a", "rg a", "head", "sed s/b/c/", "tee", "tr b c", "uniq", "xargs -n1 basename",
		"awk 1", "jq -Rr ."} {
		cmd := command(t.Context(), newTree(t, nil), line)
		in, out := cmd.StdinPipe(), cmd.StdoutPipe()
		require.NoError(t, cmd.Start())
		_, err := io.WriteString(in, "a\n")
		require.NoError(t, err)
		got := make([]byte, 2)
		_, err = io.ReadFull(out, got)
		require.NoError(t, err)
		assert.Equal(t, "a\n", string(got), line)
		require.NoError(t, in.Close())
		assert.NoError(t, cmd.Wait(), line)
	}
}

func TestFullTreeLosesNothing(t *testing.T) {
	limit := newTree(t, nil).Usage().Bytes + 10
	for _, line := range []string{"cp app.log new", "cp app.log fruit.txt", "cp -r src new", "sed -i p app.log", "sed -i.bak p app.log",
		"gzip app.log", "install app.log fruit.txt"} {
		fsys := newTree(t, &memvfs.Options{MaxBytes: limit})
		before := describe(t, fsys, fsys.ReadDir, "work")
		got := run(t, fsys, strings.Fields(line)...)
		assert.NotZero(t, got.status, line)
		assert.Contains(t, got.stderr, "No space left on device", line)
		after := describe(t, fsys, fsys.ReadDir, "work")
		after["work"] = before["work"] // a temporary file moves its time
		assert.Equal(t, before, after, line)
	}
	for _, line := range []string{"sort -o new app.log", "uniq app.log new", "tar cf new src", "sed -n wnew app.log", "cp /dev/zero new"} {
		got := run(t, newTree(t, &memvfs.Options{MaxBytes: limit}), strings.Fields(line)...)
		assert.NotZero(t, got.status, line)
		assert.Contains(t, got.stderr, "No space left on device", line)
	}
}

func TestLimits(t *testing.T) {
	fsys := newTree(t, nil)
	require.NoError(t, fsys.Truncate("/work/empty", memvfs.MaxFileSize))
	require.NoError(t, fsys.WriteFile("/work/lines", bytes.Repeat([]byte{'\n'}, 10_000_001), 0o644))
	require.NoError(t, fsys.WriteFile("/work/long", bytes.Repeat([]byte{'a'}, 200_000), 0o644))
	braces := strings.Repeat("{}", 600_000)
	for line, message := range map[string]string{
		"xargs -a nonl.txt -I{} ls " + braces:       "a command line exceeds the limit of 2 MiB",
		"find empty -exec ls " + braces + " ;":      "a command line exceeds the limit of 2 MiB",
		"cut -c1 empty":                             "a line exceeds the limit of 64 MiB",
		"sort empty":                                "exceeds the limit of 256 MiB",
		"sort lines":                                "exceeds the limit of 10000000 lines",
		"diff lines long":                           "exceeds the limit of 10000000 lines",
		"diff empty long":                           "exceeds the limit of 64 MiB",
		"sed :a;h;G;ba long":                        "exceeds the limit of 64 MiB",
		"grep -f empty":                             "exceeds the limit of 4 MiB",
		`grep -E (a)*\1\> long`:                     "too much backtracking",
		"grep -E " + strings.Repeat("a{999}", 5000): "expression too large",
		"sed " + strings.Repeat("/a/p;", 100_000):   "compiled patterns exceed the limit of 256 MiB",
		"xargs -a long basename":                    "exceeds the limit of 128 KiB",
	} {
		got := run(t, fsys, strings.Fields(line)...)
		assert.NotZero(t, got.status, line)
		assert.Contains(t, got.stderr, message, line)
	}
}

func TestProcessesShareOneLimitOnHeldInput(t *testing.T) {
	runLimited := func(script string) error {
		return shell.New(memvfs.New(nil), &sandbox.Options{MaxBuffered: 4 << 20}).Command(t.Context(), "bash", "-c", script).Run()
	}
	for _, script := range []string{"yes | sort", "yes | tail -c 1G", "yes | head -n -1G", "yes | grep -B 99999999 n", "cut -c1 /dev/zero",
		"echo a | sed ':a;h;G;ba'", "diff /dev/zero /dev/null", "grep -E $(printf 'a{999}%.0s' {1..100})",
		"for i in 1 2 3 4 5; do { head -c 1M /dev/zero; sleep 1d; } | sort & done"} {
		assert.ErrorIs(t, runLimited(script), sandbox.ErrLimit, script)
	}
	assert.NoError(t, runLimited("for i in 1 2 3 4 5; do head -c 1M /dev/zero | sort; done"))
}

func TestTarStaysInItsDirectory(t *testing.T) {
	for name, headers := range map[string][]tar.Header{
		"dots":      {{Name: "../fruit.txt"}},
		"symlink":   {{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "up/fruit.txt"}},
		"hard link": {{Name: "link", Typeflag: tar.TypeLink, Linkname: "../fruit.txt"}},
		"device":    {{Name: "null", Typeflag: tar.TypeChar}},
	} {
		fsys := newTree(t, nil)
		before, err := fsys.Lookup("/work/fruit.txt")
		require.NoError(t, err)
		cmd := command(t.Context(), fsys, "tar x -C vacant")
		cmd.Stdin = bytes.NewReader(archive(t, headers...))
		assert.Error(t, cmd.Run(), name)
		after, err := fsys.Lookup("/work/fruit.txt")
		require.NoError(t, err)
		assert.Equal(t, before, after, name)
	}
}
