package commands_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func runPatch(t *testing.T, fsys *memvfs.FS, patch string, args ...string) outcome {
	require.NoError(t, fsys.WriteFile("/patch", []byte(patch), 0o644))
	return run(t, fsys, append([]string{"patch", "-i", "/patch"}, args...)...)
}

func creation(name string) string { return "--- /dev/null\n+++ " + name + "\n@@ -0,0 +1 @@\n+new\n" }

func renaming(from, to string) string {
	return fmt.Sprintf("diff --git %s %s\nrename from %[1]s\nrename to %[2]s\n", from, to)
}

const firstFruit = "--- fruit.txt\n+++ fruit.txt\n@@ -1 +1 @@\n-banana\n+kiwi\n"

func TestPatchStaysInItsDirectory(t *testing.T) {
	const link = "diff --git up up\nnew file mode 120000\n--- /dev/null\n+++ up\n@@ -0,0 +1 @@\n+..\n\\ No newline at end of file\n"
	for _, patch := range []string{
		creation("../new"),
		creation("/work/new"),
		link + creation("up/new"),
		link + strings.ReplaceAll(firstFruit, "fruit", "up/fruit"),
		link + strings.ReplaceAll(firstFruit, "fruit", "up/nonl"), // which leaves rejects
		link + renaming("up/fruit.txt", "taken"),
		link + renaming("mine", "up/given"),
		renaming("mine", "../given"),
	} {
		fsys := newTree(t, nil)
		require.NoError(t, fsys.WriteFile("/work/vacant/mine", nil, 0o644))
		outside := func() map[string]string {
			entries := describe(t, fsys, fsys.ReadDir, "work")
			delete(entries, "work/vacant/up")
			return entries
		}
		before := outside()
		assert.NotZero(t, runPatch(t, fsys, patch, "-p0", "-d", "vacant").status, patch)
		assert.Equal(t, before, outside(), patch)
	}
}

func TestRefusedPatchChangesNothing(t *testing.T) {
	const header = "--- app.log\n+++ app.log\n"
	for patch, message := range map[string]string{
		firstFruit + header + "@@ -1,9 +1,9 @@\n-a\n+b\n":        "line 10: the hunk has fewer lines",
		firstFruit + "+uncounted\n":                              "line 6: the hunk has more lines",
		firstFruit + " apple\n-Cherry\n":                         "line 7: the hunk has more lines",
		header + "@@\n-a\n+b\n":                                  "line 3: expected @@ -LINE,COUNT",
		"*** Begin Patch\n*** Update File: app.log\n":            "write a unified diff",
		"\xff\xfe-\x00-\x00":                                     "UTF-16",
		"diff --git data.bin data.bin\nGIT binary patch\n":       "binary diffs are not supported",
		"diff --git module module\nnew file mode 160000\n":       "submodules are not supported",
		creation("fruit.txt/x"):                                  "Not a directory",
		strings.ReplaceAll(firstFruit, "\n", "\r"):               "CR alone",
		creation("src"):                                          "not a regular file",
		renaming("fruit.txt", "app.log"):                         "would replace app.log",
		firstFruit[:len(firstFruit)-1] + strings.Repeat("i", 99): "No space left on device",
	} {
		fsys := newTree(t, &memvfs.Options{MaxBytes: newTree(t, nil).Usage().Bytes + int64(len(patch)) + 10})
		before := describe(t, fsys, fsys.ReadDir, "work")
		got := runPatch(t, fsys, patch, "-p0", "-r", "-")
		assert.NotZero(t, got.status, patch)
		assert.Contains(t, got.stdout+got.stderr, message, patch)
		assert.Equal(t, before, describe(t, fsys, fsys.ReadDir, "work"), patch)
	}
}

func TestPatchFollowsGitsRenames(t *testing.T) {
	fruit, log := startingFiles["fruit.txt"], startingFiles["app.log"]
	for patch, want := range map[string]string{
		renaming("fruit.txt", "app.log") + renaming("app.log", "fruit.txt"):          log + fruit,
		renaming("fruit.txt", "app.log") + renaming("app.log", "z"):                  fruit + log,
		"diff --git fruit.txt fruit.txt\n" + firstFruit + renaming("fruit.txt", "z"): log + "kiwi" + fruit[len("banana"):],
		"\uFEFF" + strings.ReplaceAll(renaming("fruit.txt", "z"), "\n", "\r\n"):      log + fruit,
	} {
		fsys := newTree(t, nil)
		assert.Zero(t, runPatch(t, fsys, patch).status, patch)
		assert.Equal(t, want, run(t, fsys, "cat", "fruit.txt", "app.log", "z").stdout, patch)
	}
}

// TestPatchAgreesOnDriftedFiles applies a diff to a file that has changed since. Its lines are
// few in kind, so that a hunk fits in many places.
func TestPatchAgreesOnDriftedFiles(t *testing.T) {
	needGNU(t)
	for seed := range uint64(testenv.Size(25, 2000)) {
		random := rand.New(rand.NewPCG(seed, 0))
		changed := func(lines []string, changes int) []string {
			for range changes {
				at := random.IntN(len(lines) + 1)
				lines = slices.Concat(lines[:at], []string{fmt.Sprint(random.IntN(6))}, lines[min(at+random.IntN(5)/4, len(lines)):])
			}
			return lines
		}
		old := changed(nil, 50)
		script := ""
		for i, lines := range [][]string{old, changed(old, 4), changed(old, 3)} {
			script += fmt.Sprintf("printf '%%s\\n' %s > %d; ", strings.Join(lines, " "), i)
		}
		// Both sides apply GNU's diff, as another may be equally short.
		diff := runGNU(t, "C", script+fmt.Sprintf("diff -U%d --label 2 --label 2 0 1", random.IntN(4))).stdout
		script += "patch <<'EOF'\n" + diff + "EOF\necho $?; cat 2*"
		assert.Equal(t, runGNU(t, "C", script).stdout, runOurs(t, "C", script).stdout, "seed %d", seed)
	}
}
