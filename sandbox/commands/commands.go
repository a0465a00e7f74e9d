// Package commands holds the utilities of the sandbox's shell, from ls to tar.
//
// They behave as the GNU tools do under LC_ALL=C.UTF-8 (or C, if asked) and TZ=UTC,
// for the options that each declares. Any other option is an error. They reach files
// only through their process's FS, and know nothing of the host.
package commands

import (
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/diff"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/find"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/grep"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/sed"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/sort"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tar"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// Table returns the utilities by name. The caller may change the result.
func Table() sandbox.Table {
	table := make(sandbox.Table, len(utilities))
	for name, u := range utilities {
		table[name] = u.Main
	}
	return table
}

var utilities = map[string]*tool.Utility{
	"base64":    &base64Utility,
	"basename":  &basenameUtility,
	"cat":       &catUtility,
	"chmod":     &chmodUtility,
	"cmp":       &cmpUtility,
	"cp":        &cpUtility,
	"cut":       &cutUtility,
	"date":      &dateUtility,
	"diff":      &diff.Utility,
	"dirname":   &dirnameUtility,
	"du":        &duUtility,
	"egrep":     grep.With("-E"),
	"env":       &envUtility,
	"fgrep":     grep.With("-F"),
	"find":      &find.Utility,
	"grep":      &grep.Utility,
	"head":      &headUtility,
	"ln":        &lnUtility,
	"ls":        &lsUtility,
	"mkdir":     &mkdirUtility,
	"mktemp":    &mktempUtility,
	"mv":        &mvUtility,
	"nl":        &nlUtility,
	"printenv":  &printenvUtility,
	"readlink":  &readlinkUtility,
	"realpath":  &realpathUtility,
	"rm":        &rmUtility,
	"rmdir":     &rmdirUtility,
	"sed":       &sed.Utility,
	"seq":       &seqUtility,
	"sha256sum": &sha256sumUtility,
	"sleep":     &sleepUtility,
	"sort":      &sort.Utility,
	"stat":      &statUtility,
	"sync":      &syncUtility,
	"tail":      &tailUtility,
	"tar":       &tar.Utility,
	"tee":       &teeUtility,
	"timeout":   &timeoutUtility,
	"touch":     &touchUtility,
	"tr":        &trUtility,
	"uniq":      &uniqUtility,
	"wc":        &wcUtility,
	"which":     &whichUtility,
	"xargs":     &xargsUtility,
	"yes":       &yesUtility,
}
