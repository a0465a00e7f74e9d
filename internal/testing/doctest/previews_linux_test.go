package doctest

import (
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

// followPreviews uses a dev server of a few lines. examples/preview tests the same with Vite.
func followPreviews(d *desk) {
	testenv.Need(d, native.Check() == nil, "FUSE, bubblewrap and Landlock")
	testenv.NeedPrograms(d.T, "/usr/bin/npm", "git")
	d.sh(`cd project; echo Hello >index.html
		echo '{"scripts": {"dev": "node server.js", "test": "grep Goodbye index.html"}}' >package.json
		printf 'offline=true\naudit=false\nupdate-notifier=false\n' >.npmrc
		cat >server.js <<-END
		const page = () => require('fs').readFileSync('index.html')
		require('net').createServer(socket => socket.end(page())).listen(5173, () => console.log('listening'))
		END`)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(d, err)
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()

	server := d.start(strings.Replace(d.take("npm run dev"), "5173", fmt.Sprint(port, ":5173"), 1))
	server.await("listening")
	require.Contains(d, d.run("npm test"), "\nGoodbye\n")
	d.until(fmt.Sprint("grep Hello </dev/tcp/127.0.0.1/", port))
	require.Contains(d, d.run("--native"), "?? index.html\n")
	server.stop(syscall.SIGINT)
	d.until("test ! -S session.db-sock")
	d.sh("mirrorctl verify --wait 1m session.db")
}
