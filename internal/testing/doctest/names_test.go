package doctest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// identifiers returns those in the source of each of our packages, and under "" those of all.
func identifiers(t *testing.T) map[string]map[string]bool {
	packages := map[string]map[string]bool{"": {}}
	require.NoError(t, filepath.WalkDir(clone, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == ".git"): // in a worktree, .git is a file
			return fs.SkipDir
		case filepath.Ext(path) != ".go":
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		if packages[file.Name.Name] == nil {
			packages[file.Name.Name] = map[string]bool{}
		}
		for node := range ast.Preorder(file) {
			if id, ok := node.(*ast.Ident); ok {
				packages[""][id.Name], packages[file.Name.Name][id.Name] = true, true
			}
		}
		return nil
	}))
	return packages
}

var foreign = []string{"Makefile", "afero.OsFs"}

// A name in the text, such as `mirror.ErrInUse`, `m.Status()` or `MaxBytes`, must not outlive a rename.
func TestGoNamesExist(t *testing.T) {
	packages := identifiers(t)
	for _, p := range manual(t) {
		if slices.Contains([]string{"docs/browser.md", "docs/commands.md", "docs/performance.md"}, p.name) {
			continue // their names are those of JavaScript, the shell and other libraries
		}
		for _, name := range findAll("`\\*?((?:\\w+\\.)?[A-Z][a-z]\\w*)[`(]", p.text) {
			prefix, known := "", packages[""]
			if pkg, _, dotted := strings.Cut(name, "."); dotted {
				prefix = pkg + "."
				if packages[pkg] != nil {
					known = packages[pkg]
				}
			}
			assert.True(t, known[strings.TrimPrefix(name, prefix)] || slices.Contains(foreign, name), "%s names %s", p.name, name)
		}
	}
}
