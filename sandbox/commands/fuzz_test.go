package commands_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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
