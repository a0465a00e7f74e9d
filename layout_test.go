package vfsmirror

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/vfsmirror/vfsmirror/"

var (
	core   = []string{"memvfs", "sink", "internal/content", "internal/plumbing/"}
	stores = []string{"memvfs", "internal/", "watch", "sink", "hydrate", "repo", "repo/bucket"}
	all    = slices.Concat(stores, []string{"mirror", "mirror/", "sandbox", "sandbox/", "adapter/", "repo/"})
)

// mayImport says which of our packages each may import. A name that ends in a slash stands for all
// beneath it, and the first rule that fits counts.
var mayImport = []struct {
	pkg     string
	imports []string
}{
	{"internal/content", []string{"internal/plumbing/idmap"}},
	{"internal/plumbing/idmap", nil},
	{"internal/plumbing/link", nil},
	{"internal/plumbing/logs", nil},
	{"memvfs", []string{"internal/content", "internal/plumbing/idmap", "internal/plumbing/link", "internal/plumbing/logs"}},
	{"sink", []string{"memvfs"}},
	{"internal/client/", append(slices.Clone(stores), "mirror", "mirror/live")},
	{"repo/bucket", nil},
	{"repo", []string{"internal/repo/", "repo/bucket"}},
	{"repo/", []string{"repo/bucket"}},
	{"internal/repo/", append(slices.Clone(core), "internal/repo/", "internal/store/", "internal/host/filelock", "repo/bucket")},
	{"internal/store/layer", nil},
	{"internal/store/schema", append(slices.Clone(core), "internal/store/batch", "internal/store/journal", "internal/store/layer")},
	{"internal/store/", append(slices.Clone(core), "internal/store/", "internal/host/filelock", "internal/host/homedir", "internal/transfer/filecopy")},
	{"internal/host/", append(slices.Clone(core), "internal/host/", "internal/transfer/filecopy", "internal/transfer/ignore", "internal/store/writeback")},
	{"internal/transfer/", append(slices.Clone(core), "internal/transfer/", "internal/host/", "internal/store/writeback")},
	{"internal/protocol", append(slices.Clone(stores), "mirror", "mirror/dirsync")},
	{"internal/fault", []string{"sink", "repo/bucket"}},
	{"internal/testing/", []string{"memvfs", "sink", "internal/"}},
	{"internal/", core},
	{"watch", []string{"memvfs", "internal/plumbing/", "internal/transfer/ignore"}},
	{"sink/sinktest", stores},
	{"hydrate", []string{"memvfs", "internal/host/hostdir", "internal/transfer/"}},
	{"mirror/dirsync", stores},
	{"mirror", append(slices.Clone(stores), "mirror/dirsync")},
	{"mirror/live", append(slices.Clone(stores), "mirror", "mirror/dirsync", "sandbox")},
	{"mirror/livenative", all},
	{"mirror/livepush", all},
	{"mirror/liveshell", all},
	{"mirror/livesync", all},
	{"sandbox", []string{"memvfs", "internal/", "watch", "sandbox/internal/"}},
	{"sandbox/native", []string{"memvfs", "internal/", "sandbox", "sandbox/", "adapter/fusefs"}},
	{"sandbox/", []string{"memvfs", "internal/", "watch", "sandbox", "sandbox/"}},
	{"adapter/", append(slices.Clone(core), "internal/host/mountpoint", "internal/posix")},
	{"web/", append(slices.Clone(all), "web/")},
	{"server/", append(slices.Clone(all), "server/")},
	{"cmd/", append(slices.Clone(all), "server/", "cmd/")},
	{"examples/", all},
}

func matches(rule, pkg string) bool {
	return pkg == rule || strings.HasSuffix(rule, "/") && strings.HasPrefix(pkg+"/", rule)
}

func isHarness(pkg string) bool {
	return matches("internal/testing/", pkg) || pkg == "sink/sinktest" || pkg == "repo/buckettest"
}

func TestImportsFollowTheLayout(t *testing.T) {
	for _, platform := range [][]string{{"GOOS=linux"}, {"GOOS=js", "GOARCH=wasm"}} {
		list := exec.Command("go", "list", "-e", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
		list.Env = append(os.Environ(), platform...)
		out, err := list.Output()
		require.NoError(t, err)
		require.Contains(t, string(out), module+"memvfs ")
		for line := range strings.Lines(string(out)) {
			fields := strings.Fields(line)
			if pkg, ours := strings.CutPrefix(fields[0], module); ours {
				checkImports(t, pkg, fields[1:])
			}
		}
	}
}

func checkImports(t *testing.T, pkg string, imports []string) {
	for _, rule := range mayImport {
		if !matches(rule.pkg, pkg) {
			continue
		}
		for _, path := range imports {
			name, ours := strings.CutPrefix(path, module)
			allowed := slices.ContainsFunc(rule.imports, func(rule string) bool { return matches(rule, name) })
			assert.True(t, !ours || allowed, "%s imports %s", pkg, name)
			assert.True(t, path != "github.com/fsnotify/fsnotify" || pkg == "internal/host/dirwatch", "%s imports fsnotify", pkg)
			assert.True(t, !ours || !isHarness(name) || isHarness(pkg), "%s is product code, and imports the harness %s", pkg, name)
			assert.NotEqual(t, "C", path, "%s uses cgo", pkg)
		}
		return
	}
	t.Errorf("%s has no place in the layout", pkg)
}
