// Package commands holds the utilities of the sandbox's shell, from ls to tar.
//
// They behave as the GNU tools do under LC_ALL=C.UTF-8 (or C, if asked) and TZ=UTC,
// for the options that each declares. Any other option is an error. They reach files
// only through their process's FS, and know nothing of the host.
package commands

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/awk"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/diff"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/find"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/grep"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/jq"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/patch"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/rg"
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
	"awk":       &awk.Utility,
	"base64":    &base64Utility,
	"basename":  &basenameUtility,
	"cat":       &catUtility,
	"chmod":     &chmodUtility,
	"cmp":       &cmpUtility,
	"column":    &columnUtility,
	"comm":      &commUtility,
	"cp":        &cpUtility,
	"cut":       &cutUtility,
	"date":      &dateUtility,
	"dd":        &ddUtility,
	"diff":      &diff.Utility,
	"dirname":   &dirnameUtility,
	"du":        &duUtility,
	"egrep":     grep.Utility.With("-E"),
	"env":       &envUtility,
	"expand":    &expandUtility,
	"expr":      &exprUtility,
	"fgrep":     grep.Utility.With("-F"),
	"file":      &fileUtility,
	"find":      &find.Utility,
	"fold":      &foldUtility,
	"gawk":      &awk.Utility,
	"grep":      &grep.Utility,
	"gunzip":    gzipUtility.With("-d"),
	"gzip":      &gzipUtility,
	"head":      &headUtility,
	"hexdump":   &hexdumpUtility,
	"hostname":  &hostnameUtility,
	"id":        &idUtility,
	"install":   &installUtility,
	"join":      &joinUtility,
	"jq":        &jq.Utility,
	"ln":        &lnUtility,
	"ls":        &lsUtility,
	"md5sum":    checksumUtility("MD5", md5.New),
	"mkdir":     &mkdirUtility,
	"mktemp":    &mktempUtility,
	"mv":        &mvUtility,
	"nl":        &nlUtility,
	"nproc":     &nprocUtility,
	"od":        &odUtility,
	"paste":     &pasteUtility,
	"patch":     &patch.Utility,
	"printenv":  &printenvUtility,
	"readlink":  &readlinkUtility,
	"realpath":  &realpathUtility,
	"rev":       &revUtility,
	"rg":        &rg.Utility,
	"rm":        &rmUtility,
	"rmdir":     &rmdirUtility,
	"sed":       &sed.Utility,
	"seq":       &seqUtility,
	"sha1sum":   checksumUtility("SHA1", sha1.New),
	"sha256sum": checksumUtility("SHA256", sha256.New),
	"sha512sum": checksumUtility("SHA512", sha512.New),
	"shasum":    &shasumUtility,
	"shuf":      &shufUtility,
	"sleep":     &sleepUtility,
	"sort":      &sort.Utility,
	"split":     &splitUtility,
	"stat":      &statUtility,
	"strings":   &stringsUtility,
	"sync":      &syncUtility,
	"tac":       &tacUtility,
	"tail":      &tailUtility,
	"tar":       &tar.Utility,
	"tee":       &teeUtility,
	"timeout":   &timeoutUtility,
	"touch":     &touchUtility,
	"tr":        &trUtility,
	"tree":      &treeUtility,
	"truncate":  &truncateUtility,
	"uname":     &unameUtility,
	"uniq":      &uniqUtility,
	"unlink":    &unlinkUtility,
	"wc":        &wcUtility,
	"which":     &whichUtility,
	"whoami":    &whoamiUtility,
	"xargs":     &xargsUtility,
	"xxd":       &xxdUtility,
	"yes":       &yesUtility,
	"zcat":      gzipUtility.With("-cd"),
}
