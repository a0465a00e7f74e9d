package doctest

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience is enough to build with an empty cache on a busy machine.
const patience = 5 * time.Minute

const mainGo = "package main // TODO\n"

// writeProject makes the ./project that the pages take for granted.
func writeProject(t *testing.T, dir string) {
	require.NoError(t, os.CopyFS(filepath.Join(dir, "project"), fstest.MapFS{
		"main.go":                   {Data: []byte(mainGo)},
		"package.json":              {Data: []byte("{}\n")},
		"node_modules/dep/index.js": {},
	}))
}

// A screen collects what is printed to its file.
type screen struct {
	t    *testing.T
	file *os.File
}

func newScreen(t *testing.T) screen {
	file, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return screen{t, file}
}

func (s screen) String() string { return readText(s.t, s.file.Name()) }

func (s screen) await(text string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) { assert.Contains(t, s.String(), text) }, patience, 5*time.Millisecond)
}
