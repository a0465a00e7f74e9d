package vfsmirror

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testenv"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	link       = regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
)

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	readme := readText(t, "README.md")
	for _, page := range append(pages, "README.md") {
		assert.True(t, page == "README.md" || strings.Contains(readme, "("+page+")"), "the README does not list %s", page)
		for _, match := range link.FindAllStringSubmatch(readText(t, page), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), match[1]))
			assert.NoError(t, err, page)
		}
	}
}

// The first block of mirrorctl commands on each of these pages runs as it stands.
func TestQuickStartsRun(t *testing.T) {
	testenv.NeedPrograms(t, "sh")
	bin := t.TempDir()
	out, err := exec.Command("go", "build", "-o", bin, "./cmd/mirrorctl").CombinedOutput()
	require.NoError(t, err, "%s", out)
	for page, want := range map[string]string{
		"README.md":         "removed /workspace/docs/architecture.md",
		"docs/cli.md":       "exported ",
		"docs/snapshots.md": "-one\n+two\none\n",
	} {
		t.Run(page, func(t *testing.T) {
			dir := t.TempDir()
			for _, name := range []string{"docs", "project"} {
				require.NoError(t, os.CopyFS(filepath.Join(dir, name), os.DirFS("docs")))
			}
			for _, block := range shellBlock.FindAllStringSubmatch(readText(t, page), -1) {
				if script := strings.ReplaceAll(block[1], "go install ./cmd/mirrorctl\n", ""); strings.Contains(script, "mirrorctl ") {
					run := exec.Command("sh", "-ec", script)
					run.Dir, run.Env = dir, append(os.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
					out, err := run.CombinedOutput()
					require.NoError(t, err, "%s", out)
					require.Contains(t, string(out), want)
					return
				}
			}
			t.Fatal("the page has no such block")
		})
	}
}
