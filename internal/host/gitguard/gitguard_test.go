//go:build linux

package gitguard

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// FuzzConfig checks that git reads a file that we accept as we do, and so too what we write.
func FuzzConfig(f *testing.F) {
	hosttest.IsolateGit(f)
	for _, seed := range []string{
		"[core]\n\tbare = false\n[remote \"o\\\"\\\\\\x\"]\n\turl = a b  ; c\n", "\ufeff[A.B]\r\nKey\r\n", "[a]b=c\\\n[d]\ne=\"#\\n\\t\" f\\\\\n[g]h=i",
		"# [a]\\\n[b] ;\nc = \"\" d", "[a]\nb=c\r[d]\ne=f", "[a]\nb=\"c\n[d]\"", "[a]\nb = \\\n c\\", "[a \"\"]b=\x00", "[a]\nb # c\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		settings, ok := parseConfig(text)
		if ok {
			require.Equal(t, listed(settings), listedByGit(t, text))
		}
		require.Equal(t, listed(settings), listedByGit(t, formatConfig(settings)))
	})
}

// Versions of git differ in whether a tab inside a value becomes a space.
func listed(settings []setting) (list string) {
	for _, s := range settings {
		list += strings.Replace(s.key(), "*", s.subsection, 1)
		if s.hasValue {
			list += "\n" + s.value
		}
		list += "\x00"
	}
	return strings.ReplaceAll(list, "\t", " ")
}

func listedByGit(t *testing.T, text string) string {
	file := t.TempDir() + "/config"
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	out, err := exec.Command("git", "config", "--list", "-z", "--no-includes", "--file", file).Output()
	require.NoError(t, err, "%q", text)
	return strings.ReplaceAll(string(out), "\t", " ")
}

func TestIndex(t *testing.T) {
	hosttest.IsolateGit(t)
	for _, format := range []string{"sha1", "sha256"} {
		for _, version := range []string{"2", "3", "4"} {
			dir := t.TempDir()
			hosttest.Write(t, dir, "a/"+strings.Repeat("n", 200), "", "b/Xgit/config", "", "c", "")
			hosttest.Run(t, dir, "sh", "-ec", "git init -q --object-format "+format+"; git add a b; git update-index --index-version "+version+
				"; test "+version+" = 2 || git add -N c")
			index, err := os.ReadFile(dir + "/.git/index")
			require.NoError(t, err)
			require.True(t, indexStaysInCheckout(index))
			require.False(t, indexStaysInCheckout(bytes.Replace(index, []byte("Xgit"), []byte(".git"), 1)))
			require.False(t, indexStaysInCheckout(bytes.Replace(index, []byte("Xgit"), []byte("../x"), 1)))
			require.False(t, indexStaysInCheckout(index[:100]))
		}
	}
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x02" + strings.Repeat("\x00", 60) + "\x00\x01\x00a\x00" + strings.Repeat("\x00", 61) + "\x01\x01b\x00"))
	f.Fuzz(func(t *testing.T, index []byte) {
		walkIndex(index, 20, func(path []byte) { require.NotContains(t, path, byte(0)) })
	})
}

func TestWhatIsHeld(t *testing.T) {
	repository := []string{".git/HEAD", "", ".git/objects/o", "", ".git/refs/r", ""}
	for want, files := range map[string][]string{
		"":                                    {"sub/.git", "gitdir: ../.git\n", "config", "[alias]a=b", ".git/hooks/a.sample", "", ".git/config", "[core]worktree=..\n"},
		"/.git/config.held":                   {".git/config", "[core]worktree=."},
		"/.git/config.2.held":                 {".git/config", "[remote \"o\"]url=ext::sh", ".git/CONFIG.held", ""},
		"/.git/con%EF%AC%81g.held":            {".git/con\ufb01g", "nonsense"},
		"/.git/hooks/pre-commit%3A.held.held": {".git/hooks/pre-commit:.held", ""},
		"/.git/commondir.held":                {".git/commondir", "../plain", "plain/config", ""},
		"/.git/remotes.held":                  {".git/remotes/origin", "URL: x::y"},
		"/out/.git.held":                      {"out/.git", "gitdir: /elsewhere/.git"},
		"/up/.git.held":                       {"up/.git", "gitdir: ../../.git"},
		"/x/GIT~1/hooks/update.held":          {"x/GIT~1/hooks/update", ""},
	} {
		fsys := memvfs.New(nil)
		for files = append(files, repository...); len(files) > 0; files = files[2:] {
			change := memvfs.Change{Op: memvfs.PutFile, Path: files[0], Content: memvfs.NewContent([]byte(files[1]))}
			require.NoError(t, fsys.Apply(memvfs.ChangeSet{Changes: []memvfs.Change{change}}))
		}
		entries, err := fsys.List("/", -1)
		require.NoError(t, err)
		_, held, err := Disarm(entries)
		require.NoError(t, err)
		got := ""
		for _, h := range held {
			got += h.KeptAs
		}
		require.Equal(t, want, got)
	}
}

func TestWhatRuns(t *testing.T) {
	programs, scripts := whatRuns("!git add . \\\n src/a && if env A=1 bin/b origin/main; then . 'c d' e; fi\npython3 -u f\\ g h | `i/j k`")
	require.Equal(t, []string{"git", "bin/b", ".", "fi", "python3", "i/j"}, programs)
	require.Equal(t, []string{"c d", "f g"}, scripts)
}
