package posix

import (
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

const (
	setuid, setgid, sticky = 0o4000, 0o2000, 0o1000
	all                    = 0o7777
)

var special = [...]struct {
	bit  uint32
	mode fs.FileMode
}{{setuid, fs.ModeSetuid}, {setgid, fs.ModeSetgid}, {sticky, fs.ModeSticky}}

// ModeBits returns the twelve bits of mode that chmod sets.
func ModeBits(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for _, s := range special {
		if mode&s.mode != 0 {
			bits |= s.bit
		}
	}
	return bits
}

// ModeFromBits is the reverse of ModeBits.
func ModeFromBits(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits).Perm()
	for _, s := range special {
		if bits&s.bit != 0 {
			mode |= s.mode
		}
	}
	return mode
}

// ModeOctal is a mode such as "0644".
func ModeOctal(mode fs.FileMode) string { return fmt.Sprintf("%04o", ModeBits(mode)) }

// ModeText is a mode such as "drwxrwxrwt".
func ModeText(mode fs.FileMode) string {
	text := []byte(mode.Perm().String())
	if mode.IsDir() {
		text[0] = 'd'
	} else if mode&fs.ModeSymlink != 0 {
		text[0] = 'l'
	}
	for i, s := range special {
		if at := 3 * (i + 1); mode&s.mode != 0 && text[at] == 'x' {
			text[at] = "sst"[i]
		} else if mode&s.mode != 0 {
			text[at] = "SST"[i]
		}
	}
	return string(text)
}

var letterBits = map[rune]uint32{
	'u': 0o4700, 'g': 0o2070, 'o': 0o1007, 'a': all,
	'r': 0o444, 'w': 0o222, 'x': 0o111, 's': setuid | setgid, 't': sticky,
}

// A ModeChange is a mode as chmod takes it.
type ModeChange []action

// ParseMode reads an octal or symbolic mode.
func ParseMode(text string) (change ModeChange, _ error) {
	// Not at package level: a program that parses no mode then does not link package regexp.
	octal := regexp.MustCompile(`^([-+=]?)(0*[0-7]{1,4})$`)
	clauseSyntax := regexp.MustCompile(`^([ugoa]*)((?:[-+=](?:[ugo]|[rwxXst]*))+)$`)
	actionSyntax := regexp.MustCompile(`[-+=][^-+=]*`)

	if parts := octal.FindStringSubmatch(text); parts != nil {
		bits, err := strconv.ParseUint(parts[2], 8, 12)
		return ModeChange{{who: all, op: (parts[1] + "=")[0], bits: uint32(bits), exact: parts[1] != "" || len(text) > 4}}, err
	}
	for clause := range strings.SplitSeq(text, ",") {
		parts := clauseSyntax.FindStringSubmatch(clause)
		if parts == nil {
			return nil, fmt.Errorf("%q is not a mode such as 644 or u+x", text)
		}
		for _, word := range actionSyntax.FindAllString(parts[2], -1) {
			change = append(change, newAction(parts[1], word))
		}
	}
	return change, nil
}

// Apply returns the mode that GNU chmod gives a file of this mode.
func (change ModeChange) Apply(mode, umask fs.FileMode) fs.FileMode {
	bits := ModeBits(mode)
	for _, a := range change {
		bits = a.apply(bits, uint32(umask), mode.IsDir())
	}
	return mode.Type() | ModeFromBits(bits)
}

type action struct {
	who, bits  uint32 // who is 0 for all that the umask allows
	op         byte
	copied     uint32 // the class whose permissions are the operand
	searchable bool   // X
	exact      bool   // it may clear a directory's setuid and setgid without naming them
}

func newAction(who, word string) action {
	a := action{who: union(who), op: word[0], searchable: strings.Contains(word, "X")}
	if strings.ContainsAny(word, "ugo") {
		a.copied = union(word) & 0o777
	} else {
		a.bits = union(word)
	}
	return a
}

func union(letters string) (bits uint32) {
	for _, letter := range letters {
		bits |= letterBits[letter]
	}
	return bits
}

func (a action) apply(old, umask uint32, isDir bool) uint32 {
	bits, who := a.bits, a.who
	for _, kind := range [...]uint32{0o444, 0o222, 0o111} {
		if old&a.copied&kind != 0 {
			bits |= kind
		}
	}
	if a.searchable && (isDir || old&0o111 != 0) {
		bits |= 0o111
	}
	if who == 0 {
		who, bits = all, bits&^umask
	}
	if isDir && !a.exact {
		who &^= (setuid | setgid) &^ bits
	}
	bits &= who
	switch a.op {
	case '+':
		return old | bits
	case '-':
		return old &^ bits
	}
	return old&^who | bits
}
