// Package commands holds the utilities of the sandbox's shell, from ls to tar.
//
// They behave as the GNU tools do under LC_ALL=C and TZ=UTC, for the options that each declares.
// Any other option is an error. They reach files only through their process's FS, and know
// nothing of the host.
package commands

import (
	"github.com/vfsmirror/vfsmirror/sandbox"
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
	"base64": &base64Utility, "basename": &basenameUtility, "cat": &catUtility, "chmod": &chmodUtility,
	"cmp": &cmpUtility, "cp": &cpUtility, "cut": &cutUtility, "date": &dateUtility,
	"diff": &diffUtility, "dirname": &dirnameUtility, "du": &duUtility, "find": &findUtility,
	"grep": &grepUtility, "head": &headUtility, "ln": &lnUtility, "ls": &lsUtility,
	"mkdir": &mkdirUtility, "mktemp": &mktempUtility, "mv": &mvUtility, "readlink": &readlinkUtility,
	"realpath": &realpathUtility, "rm": &rmUtility, "rmdir": &rmdirUtility, "sed": &sedUtility,
	"seq": &seqUtility, "sha256sum": &sha256sumUtility, "sleep": &sleepUtility, "sort": &sortUtility,
	"stat": &statUtility, "sync": &syncUtility, "tail": &tailUtility, "tar": &tarUtility,
	"tee": &teeUtility, "touch": &touchUtility, "tr": &trUtility, "uniq": &uniqUtility,
	"wc": &wcUtility, "xargs": &xargsUtility, "nl": &nlUtility, "egrep": grepWith("-E"), "fgrep": grepWith("-F"),
	"env": &envUtility, "printenv": &printenvUtility, "timeout": &timeoutUtility, "which": &whichUtility, "yes": &yesUtility,
}
