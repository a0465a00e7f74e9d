//go:build linux

package ignore_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
)

func TestGitAgrees(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	dir := t.TempDir()
	hosttest.Run(t, dir, "git", "init", "-q")
	files := strings.Split("a.log|keep.log|build/x|build/keep.log|src/build|src/a.log|src/deep/a.o|src/deep/top|top|{a,b}|a|"+
		"#x|!x|sp |v1|doc/a/b/c.md|doc/c.md|[|.hidden", "|")
	for _, name := range files {
		hosttest.Write(t, dir, name, "")
	}
	for _, texts := range [][2]string{
		{"*.log\n!keep.log", ""}, {"build/\n!keep.log", ""}, {"/top", "deep/*.o"}, {"*.log", "!a.log"}, {"", "/build\ntop"},
		{"\ufeffa  \r\n# top\r\n\r\ntop\r\n", ""}, {"{a,b}\n\\#x\n\\!x\nsp\\ \n[\n#x", ""}, {"v[[:digit:]]\n[!a-u]op\n?", ""},
		{"doc/**/c.md", "**/a.o"}, {"build/**\n!build/keep.log", ""}, {"*\n!*/\n!*.md", ""}, {"/*\n!/src", "/\n!"}, {"d**c\n.h*", ""},
		{"**/b/c.md", "**/deep/top"}, {"**/doc/c.md\n**/x/top", "**/src/a.log"}, {"**/a/**", "**"}, {"doc/**/a/*/c.md\n**/[bx]/c.md", ""},
		{"doc/***/c.md", "***/top"}, {"build/***\n!build/keep.log", "/****"},
	} {
		hosttest.Write(t, dir, ".gitignore", texts[0], "src/.gitignore", texts[1])
		ignored := strings.Split(hosttest.Run(t, dir, "git", "-c", "core.excludesFile=", "ls-files", "-zoi", "--exclude-standard"), "\x00")
		rules := ignore.Rules{}.WithFile(".", []byte(texts[0])).WithFile("src", []byte(texts[1]))
		for _, name := range files {
			if rules.Covers(name, false) {
				require.Contains(t, ignored, name, texts)
			} else {
				require.NotContains(t, ignored, name, texts)
			}
		}
	}
}

func TestCommandLinePatterns(t *testing.T) {
	rules, err := ignore.Parse([]string{"./dist", "*.{o,a}"})
	require.NoError(t, err)
	for name, want := range map[string]bool{"dist/x": true, "src/dist": false, "src/x.a": true, "x.c": false} {
		require.Equal(t, want, rules.Covers(name, false), name)
	}
	_, err = ignore.Parse([]string{"a["})
	require.EqualError(t, err, `exclude pattern "a[": syntax error in pattern`)
}

func TestAFileAsWindowsSavesIt(t *testing.T) {
	for _, text := range []string{"\ufeff\xe9\r\n.env\r\n", "\xff\xfe.\x00e\x00n\x00v\x00\r\x00\n\x00", "\xfe\xff\x00.\x00e\x00n\x00v"} {
		require.True(t, ignore.Rules{}.WithFile(".", []byte(text)).Match(".env", false), "%q", text)
	}
}
