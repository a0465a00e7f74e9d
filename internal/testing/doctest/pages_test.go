package doctest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/vfsmirror/vfsmirror"

// clone is the top of the repository. It is absolute, since tests change directory.
var clone, _ = filepath.Abs("../../..")

type page struct{ name, text string }

func readText(t *testing.T, elem ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(elem...))
	require.NoError(t, err)
	return string(text)
}

// manual returns the README, and then the pages beneath docs/.
func manual(t *testing.T) []page {
	pages := []page{{"README.md", readText(t, clone, "README.md")}}
	require.NoError(t, fs.WalkDir(os.DirFS(clone), "docs", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".md") {
			pages = append(pages, page{name, readText(t, clone, name)})
		}
		return err
	}))
	return pages
}

type block struct{ language, text string }

var fenced = regexp.MustCompile("(?ms)^ *```([^\n]*)\n(.*?)^ *```$")

// blocks returns those that this package must run.
func (p page) blocks() (blocks []block) {
	for _, match := range fenced.FindAllStringSubmatch(p.text, -1) {
		if match[1] != "" && match[1] != "js" {
			blocks = append(blocks, block{match[1], match[2]})
		}
	}
	return blocks
}

// findAll returns the first group of each match.
func findAll(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// code is Go source without its layout, and without the checks that a test puts between lines.
func code(source string) string {
	lines := []string{""}
	for line := range strings.Lines(source) {
		line = strings.Join(strings.Fields(line), " ")
		if line != "" && !strings.HasPrefix(line, "require.") && !strings.HasPrefix(line, "assert.") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestEveryGoBlockIsPartOfATest(t *testing.T) {
	files, err := filepath.Glob("snippets*_test.go")
	require.NoError(t, err)
	var tests string
	for _, file := range files {
		tests += code(readText(t, file))
	}
	for _, p := range manual(t) {
		for _, b := range p.blocks() {
			assert.True(t, b.language != "go" || strings.Contains(tests, code(b.text)),
				"no test in internal/testing/doctest has these lines of %s:\n%s", p.name, b.text)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for _, p := range pages[1:] {
		assert.Contains(t, findAll(`\]\((.*?)\)`, pages[0].text), p.name, "the README lists every page")
	}
	for _, p := range append(pages, page{"CHANGELOG.md", readText(t, clone, "CHANGELOG.md")}) {
		for _, link := range findAll(`\]\(([^):]+)\)`, fenced.ReplaceAllString(p.text, "")) {
			file, anchor, _ := strings.Cut(link, "#")
			target := p.text
			if file != "" {
				target = readText(t, clone, filepath.Dir(p.name), file)
			}
			assert.True(t, anchor == "" || slices.Contains(anchors(target), anchor), "%s links to %s", p.name, link)
		}
	}
}

func anchors(text string) []string {
	headings := findAll(`(?m)^#+ (.*)`, strings.ToLower(text))
	for i, heading := range headings {
		headings[i] = strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(heading, ""), " ", "-")
	}
	return headings
}
