package posix

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

func TestAgreesWithCoreutils(t *testing.T) {
	testenv.NeedPrograms(t, "sh", "chmod", "stat")
	dir := t.TempDir()
	starts := []fs.FileMode{0o644, 0o750 | fs.ModeSetuid, 0o017, fs.ModeDir | 0o700, fs.ModeDir | fs.ModeSetgid | fs.ModeSticky | 0o754}
	var names []string
	for _, start := range starts {
		name := filepath.Join(dir, start.String())
		names = append(names, name)
		if start.IsDir() {
			require.NoError(t, os.Mkdir(name, 0o700))
		} else {
			require.NoError(t, os.WriteFile(name, nil, 0o600))
		}
	}
	for text := range strings.FieldsSeq("0 644 4755 00755 7777 +x -w =r = a= u+s g-s +t o+s u+t go-w,a+rX u=rwX,go=rX g=u o=g+x u-x+X ug+o 8 17777 u u+q ,u+x u+x, u=gx") {
		for i, name := range names {
			require.NoError(t, os.Chmod(name, starts[i]))
		}
		script := `umask 0; mode=$1; shift; chmod -- "$mode" "$@" && stat -c '%04a %A' "$@"`
		want, failed := exec.Command("sh", append([]string{"-c", script, "sh", text}, names...)...).Output()
		change, err := ParseMode(text)
		require.Equal(t, failed != nil, err != nil, text)
		if err != nil {
			continue
		}
		var got string
		for _, start := range starts {
			got += ModeOctal(change.Apply(start, 0)) + " " + ModeText(change.Apply(start, 0)) + "\n"
		}
		require.Equal(t, string(want), got, text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("u=rwX,go-w+t", uint32(0o644))
	f.Fuzz(func(t *testing.T, text string, bits uint32) {
		if change, err := ParseMode(text); err == nil {
			mode := change.Apply(fs.ModeDir|ModeFromBits(bits), 0)
			require.Equal(t, fs.ModeDir|ModeFromBits(ModeBits(mode)), mode)
		}
	})
}
