package doctest

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/s3test"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

func followSessions(d *desk) {
	require.Contains(d, d.run("mirrorctl import"), "main.go\nnotes.txt\npackage.json\n1 notes.txt\n")
	require.Contains(d, d.run("mirrorctl snapshot create"), "-hello\n+goodbye\n")
	d.run("mirrorctl export")
	require.Equal(d, "hello\nhello\nhello\n", d.sh("cat out/notes.txt project/notes.txt; mirrorctl cat backup.db /app/notes.txt"))

	d.sh(`ln -s "$CLONE" vfsmirror; cp vfsmirror/examples/session/main.go project; cd project; go mod init app`)
	d.dir = filepath.Join(d.dir, "project")
	d.run("go work init")
	require.Contains(d, d.sh("go list -deps"), module+"/mirror/live\n")
}

func followTemplates(d *desk) {
	d.run("mirrorctl publish")
	d.run("mirrorctl push")
	require.Equal(d, "hello\n"+mainGo, d.sh("mirrorctl cat there.db /hello.txt /main.go"))

	inS3 := "export VFSMIRROR_CACHE_DIR=cache " + strings.Join(s3test.Env(s3test.Serve(d.T, s3test.Handler())), " ") + "\n"
	require.Contains(d, d.sh(inS3+d.take("s3://")), "pushed carol")
	require.Contains(d, d.run("mirrorctl repo"), "alice")
	require.NotContains(d, d.sh("mirrorctl repo list repo"), "alice")
}

func followAgents(d *desk) {
	testenv.NeedPrograms(d.T, "curl", "jq")
	d.run("mirrorctl import")
	require.True(d, json.Valid([]byte(d.take(`"command"`))))

	// The page's port may be taken here.
	server := d.start(strings.Replace(d.take("mirrorctl serve"), "mirrorctl serve repo", "exec mirrorctl serve repo --listen 127.0.0.1:0", 1))
	server.await("the token is in")
	turn := d.take("operator()") + d.take("agent()")
	out := d.sh(strings.Replace(turn, "http://127.0.0.1:7420", findAll(`at (http://[\d.:]+)`, server.String())[0], 1))
	require.Regexp(d, `(?s)"stdout":"2 notes.txt.*\+second draft\n.*"kind":"removed".*\nmain.go\n[^\n]*(node_modules\n)?package.json\n$`, out)
	require.True(d, json.Valid([]byte(d.take(`"url"`))))
	require.Equal(d, 0, server.stop(syscall.SIGTERM))
}

// followPreviews uses a dev server of a few lines. examples/preview tests the same with Vite.
func followPreviews(d *desk) {
	testenv.Need(d, native.Check() == nil, "FUSE, bubblewrap and Landlock")
	testenv.NeedPrograms(d.T, "/usr/bin/npm", "git")
	d.sh(`cd project; mkdir src; echo Get started >src/App.tsx
		echo '{"scripts": {"dev": "node server.js", "build": "cat src/App.tsx"}}' >package.json
		printf 'offline=true\naudit=false\nupdate-notifier=false\n' >.npmrc
		cat >server.js <<-END
		const page = () => require('fs').readFileSync('src/App.tsx')
		require('net').createServer(socket => socket.end(page())).listen(5173, () => console.log('listening'))
		END`)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(d, err)
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()

	server := d.start(strings.Replace(d.take("npm run dev"), "5173", fmt.Sprint(port, ":5173"), 1))
	server.await("listening")
	require.Contains(d, d.run("npm run build"), "\nHello\n")
	d.until(fmt.Sprint("grep started </dev/tcp/127.0.0.1/", port))
	require.Contains(d, d.run("--native"), "?? src/\n")
	server.stop(syscall.SIGINT)
	d.until("test ! -S session.db-sock")
	d.sh("mirrorctl verify --wait 1m session.db")
}
