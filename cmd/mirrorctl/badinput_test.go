package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
)

// filesIn returns the content of each file in a directory.
func filesIn(t *testing.T, dir string) map[string]string {
	files := make(map[string]string)
	require.NoError(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		var data []byte
		if err == nil && d.Type().IsRegular() {
			data, err = os.ReadFile(path)
		}
		files[path] = string(data)
		return err
	}))
	return files
}

// refuse runs mirrorctl in dir. It must end with code and one line, and change no file.
func refuse(t *testing.T, dir string, code int, line string, args ...string) {
	t.Helper()
	before := filesIn(t, dir)
	cmd := exec.Command("mirrorctl", append([]string{"--wait", "0"}, args...)...)
	cmd.Dir = dir
	p := launch(t, cmd)
	require.Equal(t, code, p.wait(), "%v: %s", args, &p.stderr)
	require.Regexp(t, `\Amirrorctl: .*`+line+`.*\n\z`, p.stderr.String(), args)
	require.True(t, maps.Equal(before, filesIn(t, dir)), "%v changed a file", args)
}

func TestBadStores(t *testing.T) {
	creators := []string{"import s.db src", "put s.db /f", "mkdir s.db /d"}
	followers := []string{"watch s.db", "tail -f s.db /f"}
	others := []string{
		"export s.db out", "export s.db out.tar", "ls s.db", "tree s.db", "stat s.db /", "cat s.db /f", "du s.db", "tail s.db /f",
		"rm -f s.db /f", "mv s.db /a /b", "chmod s.db 644 /f", "info s.db", "verify s.db", "compact s.db", "salvage s.db new.db",
	}
	all := slices.Concat(creators, followers, others)
	write := func(data []byte) func(*testing.T, string) {
		return func(t *testing.T, store string) { require.NoError(t, os.WriteFile(store, data, 0o600)) }
	}
	for name, c := range map[string]struct {
		prepare  func(t *testing.T, store string)
		commands []string
		code     int
		line     string
	}{
		"missing": {func(*testing.T, string) {}, slices.Concat(followers, others), exitFailed, "s.db: (no such file|The system cannot find)"},
		"empty":   {write(nil), all, exitFailed, "s.db: not a vfsmirror store: the file is empty"},
		"foreign": {write(bytes.Repeat([]byte("SQLite format 3\x00"), 4096)), all, exitFailed, "s.db: not a vfsmirror store"},
		"newer":   {makeNewerStore, all, exitFailed, "store has a newer format: it has format 99"},
		"locked":  {func(t *testing.T, store string) { hold(t, store) }, slices.Concat(creators, others), exitInUse, "s.db: store is in use by process"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			require.NoError(t, os.Mkdir(filepath.Join(dir, "src"), 0o755))
			c.prepare(t, filepath.Join(dir, "s.db"))
			for _, command := range c.commands {
				refuse(t, dir, c.code, c.line, strings.Fields(command)...)
			}
		})
	}
}

// makeNewerStore unpacks a store that was written with the format number set to 99.
func makeNewerStore(t *testing.T, store string) {
	packed, err := os.ReadFile("testdata/format99.db.gz")
	require.NoError(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(store, data, 0o600))
}

// hold opens a store as an application would, until the test ends.
func hold(t *testing.T, store string) *mirror.Mirror {
	m, err := mirror.Open(t.Context(), store, &mirror.Options{LockWait: patience})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func TestBadArchives(t *testing.T) {
	t.Parallel()
	pack := func(headers ...tar.Header) []byte {
		var buf bytes.Buffer
		w := tar.NewWriter(&buf)
		for _, h := range append([]tar.Header{{Name: "first", Size: 3000}}, headers...) {
			require.NoError(t, w.WriteHeader(&h))
			_, err := w.Write(bytes.Repeat([]byte("x"), int(h.Size)))
			require.NoError(t, err)
		}
		require.NoError(t, w.Close())
		return buf.Bytes()
	}
	dir, whole := t.TempDir(), pack()
	var deep []tar.Header
	for i := range 500 {
		deep = append(deep, tar.Header{Name: fmt.Sprint(i, strings.Repeat("/d", 2000))})
	}
	ctl(t, "old", "put", filepath.Join(dir, "old.db"), "/first")
	for _, c := range []struct {
		archive []byte
		line    string
	}{
		{whole[:2000], "cut short"},
		{whole[:len(whole)-1024], "cut short"},
		{nil, "empty"},
		{pack(deep...), "paths would take more than 64 MiB"},
		{[]byte("PK\x03\x04 and so on"), "not a tar archive, plain or gzip: it is a zip archive; unpack it first"},
		{[]byte("\x28\xb5\x2f\xfd and so on"), "it is compressed with zstd; pipe it through zstd -dc"},
		{pack(tar.Header{Name: "a/../../up"}), "outside the root"},
		{pack(tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "../first"}), "outside the root"},
		{pack(tar.Header{Name: "l", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "l/\x1b[2J\n"}), `\\x1b\[2J\\n.*outside the root`},
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "a.tar"), c.archive, 0o644))
		refuse(t, dir, exitFailed, c.line, "import", "old.db", "a.tar", "/in")
		refuse(t, dir, exitFailed, c.line, "import", "new.db", "a.tar", "/in")
	}
}

func TestDamagedContent(t *testing.T) {
	t.Parallel()
	dir, marked := t.TempDir(), strings.Repeat("fragile ", 2000)
	store := filepath.Join(dir, "s.db")
	ctl(t, "sound", "put", store, "/a")
	ctl(t, marked, "put", store, "/b")
	data, err := os.ReadFile(store)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(store, bytes.ReplaceAll(data, []byte("fragile "), []byte("fragile!")), 0o600))

	require.Equal(t, "sound", ctl(t, "", "cat", store, "/a"))
	refuse(t, dir, exitDamaged, "/b: store is damaged", "cat", store, "/b")
	refuse(t, dir, exitDamaged, "damaged", "export", store, "half.tar")
	refuse(t, dir, exitDamaged, "damaged.*mirrorctl salvage", "verify", store)

	verify := launch(t, exec.Command("mirrorctl", "verify", "--json", store))
	require.Equal(t, exitDamaged, verify.wait())
	require.Regexp(t, `\A\{"kind":"damaged","path":"/b","problem":".*\n\{.*"damaged":1,.*\n\z`, verify.stdout.String())
	salvage := launch(t, exec.Command("mirrorctl", "salvage", store, store+"2"))
	require.Equal(t, exitDamaged, salvage.wait())
	require.Contains(t, salvage.stdout.String(), "lost /b: ")
	require.Equal(t, "sound", ctl(t, "", "cat", store+"2", "/a"))
}

func TestOddNamesSurvive(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "s.db")
	names := []string{"\x1b]0;title\a", `"quoted"`, "a b<&>", "e\u0301", "two\nlines", "é", "\u202eflipped", "\xff"}
	m := hold(t, store)
	for _, name := range names {
		require.NoError(t, m.FS().WriteFile(name, []byte(name), 0o644))
	}
	require.NoError(t, m.Close())

	require.Equal(t, []string{`"\x1b]0;title\a"`, `"\"quoted\""`, "a b<&>", "e\u0301", `"two\nlines"`, "é", `"\u202eflipped"`, `"\xff"`, ""},
		strings.Split(ctl(t, "", "ls", store), "\n"))
	for _, args := range [][]string{{"tree"}, {"du", "-a"}, {"ls", "-lR"}, append([]string{"stat"}, names...)} {
		require.NotRegexp(t, "[\x1b\u202e\ufffd]", ctl(t, "", slices.Insert(args, 1, store)...))
	}
	var got []string
	for line := range strings.Lines(ctl(t, "", "ls", "--json", store)) {
		var entry struct {
			Name  string
			Exact []byte `json:"name_base64"`
		}
		require.NoError(t, json.Unmarshal([]byte(line), &entry))
		got = append(got, cmp.Or(string(entry.Exact), entry.Name))
	}
	require.Equal(t, names, got)
}
