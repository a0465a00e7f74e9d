package commands_test

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// startingFiles is the tree that every script starts in, beside startingLinks.
var startingFiles = map[string]string{
	"README.md":                 "# Demo\n\nA small project.\n\n## Usage\n\nRun `make test`.\nTODO: write more\n",
	".env":                      "HOST=localhost\nPORT=8080\n# a comment\nURL=http://example.com/a?b=c\n",
	".git/HEAD":                 "ref: refs/heads/main\n",
	"package.json":              "{\n  \"name\": \"demo\",\n  \"version\": \"1.2.3\",\n  \"private\": true\n}\n",
	"run.sh":                    "#!/bin/sh\necho \"ran with $# arguments: $*\"\n",
	"src/main.go":               "package main\n\nimport \"fmt\"\n\n// TODO: flags\nfunc main() {\n\tfmt.Println(greet(\"world\"))\n}\n\nfunc greet(name string) string {\n\treturn \"hello, \" + name\n}\n",
	"src/main_test.go":          "package main\n\nfunc TestGreet(t *testing.T) {\n\t// FIXME\n}\n",
	"src/lib/util.js":           "const foo = 1;  \nfunction fooBar(foo_id) {\n  return foo + foo_id; // todo\n}\n",
	"src/lib/Notes.TXT":         "notes\n",
	"node_modules/dep/index.js": "module.exports = 'foo'; // TODO\n",
	"docs/guide.md":             "# Guide\n\n\n\nFirst paragraph,\nsecond line.\n\nLast paragraph.\n",
	"vacant/":                   "",
	"empty":                     "",
	"fruit.txt":                 "banana\napple\nCherry\napple\napple\ndate\nBanana\ncherry\n",
	"numbers.txt":               "10\n9\n-3\n2.5\n100\n0\n007\n1e2\n 42\n\nabc\n9\n",
	"people.csv":                "name,age,city\nalice,30,Paris\nbob,4,Oslo\ncarol,30,Lima\ndave,100,\n",
	"app.log":                   "2024-01-05 INFO start id=1\n2024-01-05 WARN slow 1500ms\n2024-01-06 ERROR failed id=22\n2024-01-06 INFO retry id=22\n2024-01-06 INFO ok\n2024-01-07 DEBUG tick\n2024-01-07 INFO idle\n2024-01-08 ERROR timeout id=333\n2024-01-09 INFO stop\n",
	"crlf.txt":                  "one\r\ntwo words\r\n\r\nthree\r\n",
	"nonl.txt":                  "first\nsecond\nlast",
	"utf8.txt":                  "café\nCAFÉ\n日本語 text\nlatin \xe9\xff\n",
	"data.bin":                  everyByte() + "needle\n\x00\xff\xfe",
	"odd/with space.txt":        "space\n",
	"odd/-dash":                 "dash\n",
	"odd/it's":                  "quote\n",
	"odd/new\nline":             "newline\n",
	"odd/st*r[1]":               "star\n",
	"odd/\xffé":                 "high\n",
}

var startingLinks = map[string]string{"link.txt": "fruit.txt", "linkdir": "src", "dangling": "nowhere"}

func everyByte() string {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return string(all)
}

// tree is what *memvfs.FS and *os.Root have in common.
type tree interface {
	MkdirAll(name string, perm fs.FileMode) error
	WriteFile(name string, data []byte, perm fs.FileMode) error
	Symlink(target, name string) error
	Chmod(name string, mode fs.FileMode) error
	Chtimes(name string, atime, mtime time.Time) error
	Lstat(name string) (fs.FileInfo, error)
	ReadFile(name string) ([]byte, error)
	Readlink(name string) (string, error)
}

// plant makes the starting tree in the directory "work". Each file is a day newer than the one
// before it in sorted order.
func plant(t testing.TB, root tree) {
	when, dirs := time.Date(2020, 1, 1, 12, 0, 0, 0, time.UTC), map[string]bool{}
	date := func(name string, mode fs.FileMode) {
		when = when.AddDate(0, 0, 1)
		require.NoError(t, root.Chmod(name, mode))
		require.NoError(t, root.Chtimes(name, when, when))
	}
	for _, name := range slices.Sorted(maps.Keys(startingFiles)) {
		file, mode := "work/"+name, fs.FileMode(0o644)
		require.NoError(t, root.MkdirAll(path.Dir(file), 0o755))
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			dirs[dir] = true
		}
		if path.Ext(name) == ".sh" {
			mode = 0o755
		}
		if !strings.HasSuffix(name, "/") {
			require.NoError(t, root.WriteFile(file, []byte(startingFiles[name]), mode))
			date(file, mode)
		}
	}
	for name, target := range startingLinks {
		require.NoError(t, root.Symlink(target, "work/"+name))
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		date(dir, 0o755)
	}
}

// describe lists the tree at name: each entry's mode and content, and its time unless that is near now.
func describe(t testing.TB, root tree, readDir func(string) ([]fs.DirEntry, error), name string) map[string]string {
	info, err := root.Lstat(name)
	require.NoError(t, err)
	entries := map[string]string{name: info.Mode().String()}
	if time.Since(info.ModTime()).Abs() > 90*24*time.Hour {
		entries[name] += info.ModTime().UTC().Format(" " + time.RFC3339Nano)
	}
	switch {
	case info.IsDir():
		children, err := readDir(name)
		require.NoError(t, err)
		for _, child := range children {
			maps.Copy(entries, describe(t, root, readDir, name+"/"+child.Name()))
		}
	case info.Mode().IsRegular():
		data, err := root.ReadFile(name)
		require.NoError(t, err)
		entries[name] += fmt.Sprintf(" %q", data)
	default:
		target, err := root.Readlink(name)
		require.NoError(t, err)
		entries[name] += " -> " + target
	}
	return entries
}
