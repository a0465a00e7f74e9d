package commands

import (
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

var specialBits = map[uint32]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky}

// unixBits is a mode's twelve permission bits as chmod(2) takes them.
func unixBits(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for bit, flag := range specialBits {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return bits
}

func fileMode(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits).Perm()
	for bit, flag := range specialBits {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	return mode
}

// A fileKind is a type of file in the words of each command.
type fileKind struct {
	ls, find, stat string
	bits           uint32
}

func kindOf(mode fs.FileMode) fileKind {
	switch {
	case mode.IsRegular():
		return fileKind{"-", "f", "regular file", 0o100000}
	case mode.IsDir():
		return fileKind{"d", "d", "directory", 0o40000}
	case mode&fs.ModeSymlink != 0:
		return fileKind{"l", "l", "symbolic link", 0o120000}
	case mode&fs.ModeNamedPipe != 0:
		return fileKind{"p", "p", "fifo", 0o10000}
	}
	return fileKind{"c", "c", "character special file", 0o20000}
}

// modeString is a mode as ls -l shows it.
func modeString(mode fs.FileMode) string {
	text := []byte(kindOf(mode).ls + mode.Perm().String()[1:])
	for i, flag := range []fs.FileMode{fs.ModeSetuid, fs.ModeSetgid, fs.ModeSticky} {
		if at := 3 + 3*i; mode&flag != 0 && text[at] == 'x' {
			text[at] = "sst"[i]
		} else if mode&flag != 0 {
			text[at] = "SST"[i]
		}
	}
	return string(text)
}

// modeChange is a mode as chmod takes it.
type modeChange []modeStep

type modeStep struct {
	op      byte
	who     uint32 // 0 for all that the umask allows
	letters string
	bits    uint32 // in place of letters
	exact   bool   // a directory does not keep its setuid and setgid bits unless told otherwise
}

var (
	octalMode  = regexp.MustCompile(`^([-+=]?)(0*[0-7]{1,4})$`)
	modeClause = regexp.MustCompile(`^([ugoa]*)((?:[-+=](?:[ugo]|[rwxXst]*))+)$`)
	modeAction = regexp.MustCompile(`[-+=][^-+=]*`)
	modeWho    = map[rune]uint32{'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': 0o7777}
	modeLetter = map[rune]uint32{'r': 0o444, 'w': 0o222, 'x': 0o111, 's': 0o6000, 't': 0o1000}
)

func parseMode(text string) (change modeChange, err error) {
	if m := octalMode.FindStringSubmatch(text); m != nil {
		bits, _ := strconv.ParseUint(m[2], 8, 12)
		return modeChange{{op: (m[1] + "=")[0], who: 0o7777, bits: uint32(bits), exact: m[1] != "" || len(text) > 4}}, nil
	}
	for clause := range strings.SplitSeq(text, ",") {
		m := modeClause.FindStringSubmatch(clause)
		if m == nil {
			return nil, problem("invalid mode %s", text)
		}
		var who uint32
		for _, letter := range m[1] {
			who |= modeWho[letter]
		}
		for _, action := range modeAction.FindAllString(m[2], -1) {
			change = append(change, modeStep{op: action[0], who: who, letters: action[1:]})
		}
	}
	return change, nil
}

// apply returns the permissions that a file with this mode gets.
func (change modeChange) apply(mode, umask fs.FileMode) fs.FileMode {
	current := unixBits(mode)
	for _, step := range change {
		bits := step.bits
		for _, letter := range step.letters {
			if i := strings.IndexRune("ogu", letter); i >= 0 {
				bits |= (current >> (3 * i) & 7) * 0o111
			} else if letter == 'X' && (mode.IsDir() || current&0o111 != 0) {
				bits |= 0o111
			}
			bits |= modeLetter[letter]
		}
		cleared := step.who
		if step.who == 0 {
			cleared, bits = 0o7777, bits&^uint32(umask)
		}
		if bits &= cleared; mode.IsDir() && !step.exact {
			cleared &^= 0o6000
		}
		switch step.op {
		case '+':
			current |= bits
		case '-':
			current &^= bits
		default:
			current = current&^cleared | bits
		}
	}
	return fileMode(current)
}

var chmodUtility = utility{run: chmod, usage: "MODE FILE...", flags: "c|changes R|recursive v|verbose reference=",
	isOperand: func(arg string) bool { return strings.IndexByte("rwxXstugo01234567", arg[1]) >= 0 }}

func chmod(c *call) error {
	var text string
	if c.has("reference") {
		like, err := c.stat(c.value("reference", ""), true)
		if err != nil {
			return while(err, "failed to get attributes of %s", like.name)
		}
		text = "=" + strconv.FormatUint(uint64(unixBits(like.Mode)), 8)
	} else if len(c.operands) > 0 {
		text, c.operands = c.operands[0], c.operands[1:]
	} else {
		return errMissingOperand
	}
	change, err := parseMode(text)
	if err != nil {
		return err
	}
	w := &walker{call: c, follow: followOperands, enter: func(n *node) bool {
		if n.isSymlink() && n.depth > 0 {
			return false
		}
		mode := change.apply(n.Mode, c.Umask)
		err := c.FS.Chmod(n.name, mode)
		c.report(while(err, "changing permissions of %s", n.name))
		switch before, after := unixBits(n.Mode), unixBits(mode); {
		case err != nil:
		case before != after && c.has("c", "v"):
			c.printf("mode of %s changed from %04o (%s) to %04o (%s)\n",
				quoteShell(n.name), before, modeString(n.Mode)[1:], after, modeString(mode)[1:])
		case c.has("v"):
			c.printf("mode of %s retained as %04o (%s)\n", quoteShell(n.name), after, modeString(mode)[1:])
		}
		return c.has("R")
	}}
	return c.each(c.operands, w.walk)
}
