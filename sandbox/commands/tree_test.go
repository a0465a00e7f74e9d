package commands_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands"
)

type countingSink struct {
	commits  int
	flushErr error
}

func (s *countingSink) Record(memvfs.Commit)        { s.commits++ }
func (s *countingSink) Flush(context.Context) error { return s.flushErr }

func TestCopySharesContentInOneCommit(t *testing.T) {
	sink := new(countingSink)
	fsys := newTree(t, &memvfs.Options{Sink: sink})
	require.NoError(t, fsys.Truncate("/work/src/main.go", memvfs.MaxFileSize))
	sink.commits = 0
	require.NoError(t, command(t.Context(), fsys, "cp -r src copy").Run())
	assert.Equal(t, 1, sink.commits)
	var pieces [2][]content.Piece
	for i, name := range []string{"/work/src/main.go", "/work/copy/main.go"} {
		entry, err := fsys.Lookup(name)
		require.NoError(t, err)
		assert.EqualValues(t, int64(memvfs.MaxFileSize), entry.Size())
		pieces[i] = slices.Collect(content.Rope(entry.Content).Pieces(0, entry.Size()))
	}
	assert.Same(t, pieces[0][0].Block, pieces[1][0].Block)
}

func TestSyncReportsTheStore(t *testing.T) {
	sink := &countingSink{flushErr: errors.New("the disk is gone")}
	fsys := newTree(t, &memvfs.Options{Sink: sink})
	assert.Equal(t, outcome{status: 1, stderr: "sync: the disk is gone\n"}, run(t, fsys, "sync"))
	sink.flushErr = nil
	assert.Equal(t, outcome{}, run(t, fsys, "sync"))
}

func TestMoveBetweenRoots(t *testing.T) {
	builder := memvfs.NewBuilder(nil)
	require.NoError(t, builder.SetRoots([]string{"/work", "/other"}))
	fsys := builder.Build()
	plant(t, fsys)
	before := describe(t, fsys, fsys.ReadDir, "work")
	got := run(t, fsys, "bash", "-c", "mv src link.txt run.sh /other && ! test -e src && mv /other/* .")
	require.Equal(t, outcome{}, got)
	after := describe(t, fsys, fsys.ReadDir, "work")
	after["work"] = before["work"]
	assert.Equal(t, before, after)
}

// These show what a host's file system would answer differently.
func TestOutputThatIsTheTreesOwn(t *testing.T) {
	for script, want := range map[string]string{
		"ls -la src/lib": "total 8\n" +
			"drwxr-xr-x 2 root root  0 Feb  4  2020 .\n" +
			"drwxr-xr-x 3 root root  0 Feb  3  2020 ..\n" +
			"-rw-r--r-- 1 root root  6 Jan 23  2020 Notes.TXT\n" +
			"-rw-r--r-- 1 root root 76 Jan 24  2020 util.js\n",
		"du src; du -sh src; ls -s empty run.sh": "8\tsrc/lib\n16\tsrc\n16K\tsrc\n0 empty\n4 run.sh\n",
		"tree --du -L 1 -i src": "[        288]  src\n[         82]  lib\n[        149]  main.go\n[         57]  main_test.go\n" +
			"\n         288 bytes used in 2 directories, 2 files\n",
		"find src":                    "src\nsrc/lib\nsrc/lib/Notes.TXT\nsrc/lib/util.js\nsrc/main.go\nsrc/main_test.go\n",
		`echo café | sed 's/.*/\U&/'`: "CAFÉ\n",
		"TZ=Asia/Tokyo date 2>&1":     "date: unsupported time zone 'Asia/Tokyo': there is only UTC\n",
		"rm -rf / 2>&1; ls -d src":    "rm: it is dangerous to operate recursively on '/'\nsrc\n",
		`cat $'\e[2J' 2>&1`:           `cat: '\x1b[2J': No such file or directory` + "\n",
	} {
		assert.Equal(t, want, run(t, newTree(t, nil), "bash", "-c", script).stdout, script)
	}
}

func TestArchivesCrossToGNUAndBack(t *testing.T) {
	needGNU(t)
	fsys, dir := newTree(t, nil), t.TempDir()
	extract := exec.Command("tar", "xzpf", "-", "-C", dir)
	extract.Stdin = strings.NewReader(run(t, fsys, "tar", "cz", ".").stdout)
	require.NoError(t, extract.Run())
	data, err := exec.Command("tar", "cf", "-", "--format=posix", "-C", dir, ".").Output()
	require.NoError(t, err)

	back := memvfs.New(nil)
	require.NoError(t, back.Mkdir("/work", 0o700))
	cmd := command(t.Context(), back, "tar x")
	cmd.Stdin = bytes.NewReader(data)
	require.NoError(t, cmd.Run())
	assert.Equal(t, describe(t, fsys, fsys.ReadDir, "work"), describe(t, back, back.ReadDir, "work"))
}

func TestManualListsEveryCommand(t *testing.T) {
	manual, err := os.ReadFile("../../docs/commands.md")
	require.NoError(t, err)
	table := regexp.MustCompile(`(?s)\| To \| Use \|.*?\n\n`).FindString(string(manual))
	var listed []string
	for _, m := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(table, -1) {
		listed = append(listed, m[1])
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(commands.Table())), listed)
}
