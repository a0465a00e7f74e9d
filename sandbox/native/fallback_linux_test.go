package native_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

func TestFallback(t *testing.T) {
	testenv.NeedPrograms(t, "perl")
	r := newRig(t)
	r.Setenv("API_TOKEN", "made-up token")
	r.Setenv("PATH", r.home+"/shown:"+r.home+"/hidden:/usr/bin:/bin")
	r.hostFile(r.home+"/hidden/other", "#!/bin/sh\n")
	r.hostFile(r.home+"/shown/tool", "#!/bin/sh\necho tool\n")
	binary, err := os.ReadFile("/usr/bin/basename")
	require.NoError(t, errors.Join(err, r.fsys.MkdirAll("/work/bin", 0o755), r.fsys.WriteFile("/work/bin/compiled", binary, 0o755)))
	box := shell.New(r.fsys, &sandbox.Options{Fallback: r.Fallback(&native.FallbackOptions{
		Env: []string{"GIVEN=given"}, Host: native.Host{ReadOnly: []string{r.home + "/shown"}},
	})})
	run := func(mode sandbox.Mode, script string, stdin io.Reader) string {
		cmd := box.Command(t.Context(), mode.Wrap("/work", "bash", "-c", script)...)
		cmd.Dir, cmd.Stdin = "/work", stdin
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	const loop = `while read line; do perl -e 'print @ARGV' "$line"; done`
	for script, want := range map[string]string{
		`echo abc | perl -pe 's/b/X/' | cat`:                                        "aXc\n",
		`perl -e 'print STDERR "err"; exit 3' 2>e; echo $? $(cat e)`:                "3 err\n",
		`mkdir -p d; cd d; perl -MCwd -e 'print getcwd'`:                            "/work/d",
		`export A=a; B=b; C=c perl -e 'print @ENV{qw(A B C GIVEN API_TOKEN HOME)}'`: "acgiven/run/home",
		`umask 077; perl -e 'open F, ">new"'; stat -c %a new`:                       "600\n",
		`echo 'print "temp"' >/tmp/s.pl; perl /tmp/s.pl`:                            "temp",
		`printf '#!/usr/bin/env perl\nprint "script"' >s; chmod +x s; ./s`:          "script",
		`bin/compiled a/b; PATH=/work/bin:$PATH compiled c/d`:                       "b\nd\n",
		`tool; command -v other || echo none`:                                       "tool\nnone\n",
		`perl -e 'open F, ">>/outside" or print $!'`:                                "Read-only file system",
		`landlock-run --ro /work -- perl -e 'open F, "</outside" or print $!'`:      "No such file or directory",
		`landlock-run --ro / -- perl -e 'open F, ">f" or print $!'`:                 "Read-only file system",
		`perl -e 'print "y\n" while 1' | head -n 1`:                                 "y\n",
		`timeout 0.1 perl -e 'sleep 1000'; echo $?`:                                 "124\n",
		`seq 3 | ` + loop:                 "123",
		`seq 3 >list; ` + loop + ` <list`: "123",
		loop + " <<END\n1\n2\nEND":        "12",
		`seq 100000 | { perl -e 'sysread STDIN, $first, 2; print $first'; cat | wc -l; }`: "1\n99999\n",
	} {
		assert.Equal(t, want, run(sandbox.WorkspaceWrite, script, nil), script)
	}
	assert.Equal(t, "12", run(sandbox.ReadOnly, loop, strings.NewReader("1\n2\n")))
	assert.Equal(t, "12", run(sandbox.ReadOnly, loop, iotest.OneByteReader(strings.NewReader("1\n2\n"))))
	assert.Equal(t, "/session/work", run(sandbox.FullAccess, `perl -MCwd -e 'open F, ">>/outside" or die; print getcwd'`, nil))
}
