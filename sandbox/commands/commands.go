// Package commands holds the utilities of the sandbox's shell, from ls to tar.
//
// They behave as the GNU tools do under LC_ALL=C and TZ=UTC, for the options that each declares.
// Any other option is an error. They reach files only through their process's FS, and know
// nothing of the host.
package commands

import (
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// Table returns the utilities by name. The caller may change the result.
func Table() sandbox.Table {
	table := make(sandbox.Table, len(utilities))
	for name, u := range utilities {
		table[name] = u.main
	}
	return table
}

var utilities = map[string]*utility{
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

// A utility is a command and the grammar of its arguments.
type utility struct {
	run func(*call) error
	// usage shows the operands.
	usage string
	// flags lists the options, each as its names joined by "|" and followed by "=" if it takes a
	// value, or by "?" if one may be attached. The code knows an option by its first name.
	flags string
	// number is the option that "-5" is short for.
	number string
	// isOperand picks out operands that start with "-".
	isOperand func(arg string) bool
	// rewrite turns an irregular command line into a regular one.
	rewrite func(args []string) []string
	// ordered ends the options at the first operand.
	ordered bool
	// trouble is the exit status for an error, if not 1.
	trouble int
}
