//go:build linux

package dirsync_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

func (p *pair) sessionMode(name string) fs.FileMode {
	p.t.Helper()
	info, err := p.Lstat(name)
	p.must(err)
	return info.Mode()
}

func TestTheUmaskTakesWriteAccess(t *testing.T) {
	for umask, want := range map[int]fs.FileMode{0o022: 0o755, 0o002: 0o775, 0o077: 0o755, 0: 0o777} {
		hosttest.Umask(t, umask)
		p := agreed(t)
		p.must(p.Mkdir("/d", 0o777), p.WriteFile("/d/f", nil, 0o666))
		p.sync()
		require.Empty(t, p.sync())
		p.inSession("/d/f", "edited in the session")
		p.sync()
		p.onHost("d/f", "edited on the host")
		p.sync()

		exported := t.TempDir() + "/new"
		p.must(p.m.ExportDir(t.Context(), exported, "/", nil))
		for _, p.dir = range []string{p.dir, exported} {
			require.Empty(t, p.sync())
			require.Equal(t, []fs.FileMode{want, want &^ 0o111}, []fs.FileMode{p.hostInfo("d").Mode().Perm(), p.hostInfo("d/f").Mode()})
			require.Equal(t, []fs.FileMode{0o777, 0o666}, []fs.FileMode{p.sessionMode("/d").Perm(), p.sessionMode("/d/f")})
		}
	}
}

func TestAnArchiveObeysTheUmask(t *testing.T) {
	testenv.NeedPrograms(t, "tar")
	hosttest.Umask(t, 0o022)
	for exact, want := range map[bool]fs.FileMode{false: 0o755, true: 0o777} {
		p := newPair(t)
		var archive strings.Builder
		p.must(p.Chmod("/", 0o777), p.Mkdir("/d", 0o777), p.WriteFile("/d/f", nil, 0o666))
		p.must(p.m.ExportTar(t.Context(), &archive, "/", &mirror.ExportOptions{ExactModes: exact}))
		p.onHost("a.tar", archive.String())
		hosttest.Run(t, p.dir, "tar", "-xpf", "a.tar") // -p is the default for root
		require.Equal(t, []fs.FileMode{want, want, want &^ 0o111},
			[]fs.FileMode{p.hostInfo(".").Mode().Perm(), p.hostInfo("d").Mode().Perm(), p.hostInfo("d/f").Mode()})
	}
}

func TestOpenDirObeysTheUmask(t *testing.T) {
	hosttest.Umask(t, 0o022)
	p := newPair(t)
	m, err := mirror.OpenDir(t.Context(), p.dir, nil)
	p.must(err)
	top := p.hostInfo(".").Mode()
	p.must(m.FS().Mkdir("/d", 0o777), m.FS().WriteFile("/d/f", nil, 0o666), m.FS().Chmod("/", 0o777), m.FS().Flush(t.Context()))
	info, err := m.FS().Stat("/d/f")
	p.must(err, m.Close())
	require.Equal(t, []fs.FileMode{top, fs.ModeDir | 0o755, 0o644, 0o666},
		[]fs.FileMode{p.hostInfo(".").Mode(), p.hostInfo("d").Mode(), p.hostInfo("d/f").Mode(), info.Mode()})
}

func TestOnlyTheHostLetsOthersIn(t *testing.T) {
	hosttest.Umask(t, 0o022)
	p := agreed(t, "closed", "1", "open", "1", "shared", "1")
	p.must(os.Chmod(p.at("closed"), 0o600), os.Chmod(p.at("shared"), 0o664), os.Chmod(p.dir, 0o700), p.WriteFile("/own", nil, 0o600))
	p.sync()
	modes := func() (modes []fs.FileMode) {
		for _, name := range []string{".", "closed", "open", "shared", "own"} {
			modes = append(modes, p.hostInfo(name).Mode().Perm())
		}
		return modes
	}
	chmodAll := func(mode fs.FileMode) {
		p.must(p.Chmod("/", mode), p.Chmod("/closed", mode), p.Chmod("/open", mode), p.Chmod("/shared", mode), p.Chmod("/own", mode))
		p.restart()
		p.sync()
		require.Empty(t, p.sync())
		require.Equal(t, mode, p.sessionMode("/closed"))
	}
	for range 2 { // what the session took away, it may give back
		chmodAll(0o777)
		require.Equal(t, []fs.FileMode{0o700, 0o700, 0o755, 0o775, 0o755}, modes())
		chmodAll(0o700)
		require.Equal(t, []fs.FileMode{0o700, 0o700, 0o700, 0o700, 0o700}, modes())
	}
	p.opts.ExactModes = true
	chmodAll(0o777)
	require.Equal(t, []fs.FileMode{0o777, 0o777, 0o777, 0o777, 0o777}, modes())
}

func TestAnExportKeepsTheModesThatTheHostHas(t *testing.T) {
	hosttest.Umask(t, 0o022)
	for _, mode := range []fs.FileMode{0o700, 0o777 | fs.ModeSticky, 0o770 | fs.ModeSetgid} {
		p := newPair(t)
		p.inSession("/d/f", "1")
		p.must(os.Chmod(p.dir, mode), p.m.ExportDir(t.Context(), p.dir, "/", nil))
		p.must(os.Chmod(p.at("d"), mode), os.Chmod(p.at("d/f"), 0o600))
		p.must(p.m.ExportDir(t.Context(), p.dir, "/", &mirror.ExportOptions{Force: true}))
		require.Equal(t, []fs.FileMode{fs.ModeDir | mode, fs.ModeDir | mode, 0o600},
			[]fs.FileMode{p.hostInfo(".").Mode(), p.hostInfo("d").Mode(), p.hostInfo("d/f").Mode()})

		p.must(p.m.ExportDir(t.Context(), p.dir, "/", &mirror.ExportOptions{Force: true, ExactModes: true}))
		require.Equal(t, []fs.FileMode{fs.ModeDir | 0o755, 0o644}, []fs.FileMode{p.hostInfo(".").Mode(), p.hostInfo("d/f").Mode()})
	}
}

func TestAReplacedFileKeepsItsOwnerAndAttributes(t *testing.T) {
	testenv.Need(t, os.Geteuid() == 0, "root")
	p := agreed(t, "f", "old")
	p.must(os.Chown(p.at("f"), 1234, 5678), unix.Setxattr(p.at("f"), "user.note", []byte("kept"), 0))
	for text, carry := range map[string]func(){
		"synced": func() { p.sync() },
		"renamed onto": func() {
			p.inSession("/temp", "renamed onto")
			p.sync()
			p.must(p.Rename("/temp", "/f"))
			p.sync()
		},
		"exported": func() { p.must(p.m.ExportDir(t.Context(), p.dir, "/", &mirror.ExportOptions{Force: true})); p.sync() },
	} {
		p.inSession("/f", text)
		carry()
		st, note := p.hostInfo("f").Sys().(*syscall.Stat_t), make([]byte, 4)
		_, err := unix.Getxattr(p.at("f"), "user.note", note)
		p.must(err)
		require.Equal(t, []any{text, uint32(1234), uint32(5678), "kept"}, []any{p.hostTexts()["f"], st.Uid, st.Gid, string(note)})
	}
}

func TestOnlyTheHostStopsIgnoring(t *testing.T) {
	p := newPair(t)
	p.opts.Gitignore = true
	p.onHost(".gitignore", ".env\n", ".env", "secret")
	p.sync()
	p.inSession("/.gitignore", "*.key\n!public.key\n", "/a.log", "s")
	p.onHost("public.key", "public")
	require.ElementsMatch(t, []string{
		"directory changed .gitignore", "directory added a.log", "session added public.key", "skipped .env",
	}, p.sync())

	p.onHost("private.key", "secret")
	p.must(p.Remove("/.gitignore"))
	p.sync()
	p.restart()
	p.opts.Reset = true
	require.ElementsMatch(t, []string{"skipped .env", "skipped private.key"}, p.sync())
	p.opts.Reset = false

	p.onHost(".gitignore", "private.key\n")
	require.ElementsMatch(t, []string{"session added .gitignore", "session added .env"}, p.sync())
}

func TestTheTrashHoldsNoSources(t *testing.T) {
	p := agreed(t, "a.test.ts", "1")
	p.onHost(".vfsmirror/trash/20260101T000000.000000000Z-old.ts", "0")
	p.inSession("/a.test.ts", "2")
	p.sync()
	require.ElementsMatch(t, []string{"0", "1"}, p.trash())
	for name := range hosttest.Texts(t, p.at(".vfsmirror/trash")) {
		require.True(t, strings.HasSuffix(name, ".ts.trashed"), name)
	}
}

func TestAConflictCutsNoCharacter(t *testing.T) {
	p, name := newPair(t), strings.Repeat("я", 125)+".html"
	p.inSession(name, "s")
	p.onHost(name, "h")
	p.sync()
	p.requireBoth(texts{name: "s", strings.Repeat("я", 114) + ".conflict": "h"})
	for name := range p.hostTexts() {
		require.True(t, utf8.ValidString(name))
	}
}

func TestOnExFAT(t *testing.T) {
	top := hosttest.ExFAT(t)
	p := newPair(t)
	p.dir = top + "/checkout"
	p.onHost("run.sh", "run", "d/f", "f")
	p.inSession("/run.sh", "run", "/d/f", "f")
	p.must(p.Chmod("/run.sh", 0o755), p.Chmod("/d", 0o700))
	p.sync()
	p.onHost("run.sh", "edited", "new", "1")
	p.must(p.Chmod("/d/f", 0o600), p.WriteFile("/tool", nil, 0o750))
	p.sync()
	require.Empty(t, p.sync())
	p.must(p.m.ImportDir(t.Context(), p.dir, "/copy", nil))
	for name, want := range map[string]fs.FileMode{"/run.sh": 0o755, "/d": 0o700, "/d/f": 0o600, "/tool": 0o750, "/new": 0o644, "/copy/new": 0o644} {
		require.Equal(t, want, p.sessionMode(name).Perm(), name)
	}

	for _, twins := range [][]string{{"/t/README", "1", "/t/readme", "2"}, {"/t/Été/a", "1", "/t/été/b", "2"}, {"/t/A", "1", "/t/a/b", "2"}} {
		p.must(p.RemoveAll("/t"))
		p.inSession(twins...)
		first, second := strings.Split(twins[0], "/")[2], strings.Split(twins[2], "/")[2]
		for _, err := range []error{
			p.m.ExportDir(t.Context(), top+"/new-"+first, "/t", nil),
			p.m.ExportDir(t.Context(), p.dir, "/t", &mirror.ExportOptions{Force: true}),
		} {
			require.ErrorContains(t, err, `"`+first+`"`)
			require.ErrorContains(t, err, `"`+second+`"`)
		}
	}
}

func TestOnALowerLayer(t *testing.T) {
	inLowerLayer = true
	defer func() { inLowerLayer = false }()
	for name, test := range map[string]func(*testing.T){
		"merges": TestMerges, "modes": TestModeAndContentMerge, "same size": TestEditThatKeepsSizeAndMtime,
		"links": TestHardLinks, "growing": TestGrowingHostFileStoresItsTail, "trash": TestTrashIsBounded,
		"ignored": TestOneSyncCarriesWhatIsNoLongerIgnored,
	} {
		t.Run(name, test)
	}
	t.Run("import", func(t *testing.T) {
		p := newPair(t)
		p.seedHost("f", "1", "g", "1")
		p.must(p.m.ImportDir(t.Context(), p.dir, "/", nil))
		p.onHost("f", "2")
		require.Equal(t, []string{"session changed f"}, p.sync())

		p.must(os.RemoveAll(p.dir))
		p.onHost("f", "other")
		require.ErrorIs(t, p.trySync(), dirsync.ErrVanished)
	})
	t.Run("OpenDir", func(t *testing.T) {
		p := newPair(t)
		p.seedHost("d/f", "1")
		m, err := mirror.OpenDir(t.Context(), p.dir, nil)
		p.must(err)
		p.must(errors.Join(m.FS().Rename("/d", "/e"), m.FS().AppendFile("/e/f", []byte("2"), 0), m.Close()))
		require.Equal(t, texts{"e/f": "12"}, p.hostTexts())
	})
}
