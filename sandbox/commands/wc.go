package commands

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var wcUtility = tool.Utility{Run: wc, Usage: "[FILE]...", Flags: "c|bytes l|lines L|max-line-length m|chars w|words files0-from="}

// counts are wc's figures, by the option that selects each.
type counts map[string]int64

func wc(c *tool.Call) error {
	columns := slices.DeleteFunc([]string{"l", "w", "m", "c", "L"}, func(name string) bool { return !c.Has(name) })
	if len(columns) == 0 {
		columns = []string{"l", "w", "c"}
	}
	listed, err := c.ReadLists("files0-from", "\x00")
	if err != nil || c.Has("files0-from") && len(listed) == 0 {
		return err
	}
	c.Operands = append(c.Operands, listed...)
	width := 1
	if (len(columns) > 1 || len(c.Operands) > 1) && c.Value("files0-from", "") != "-" {
		width = wcWidth(c)
	}
	show := func(n counts, name string) {
		for i, column := range columns {
			c.Printf("%s%*d", " "[:min(i, 1)], width, n[column])
		}
		if strings.Contains(name, "\n") {
			name = c.Quote(name)
		}
		if len(c.Operands) > 0 {
			c.Print(" " + name)
		}
		c.Print("\n")
	}
	total := counts{}
	err = c.EachInput(func(in *tool.Input) error {
		n, err := count(in, columns)
		show(n, in.Name)
		for _, column := range []string{"l", "w", "m", "c"} {
			total[column] += n[column]
		}
		total["L"] = max(total["L"], n["L"])
		return err
	})
	if len(c.Operands) > 1 {
		show(total, "total")
	}
	return err
}

// wcWidth is the number of digits that the total size takes, as far as it can be known beforehand.
func wcWidth(c *tool.Call) int {
	least, total := 1, int64(0)
	for _, name := range c.OperandsOr("-") {
		if in, err := c.Open(name); err == nil {
			if info := tool.RegularFile(in.Reader); info != nil {
				total += info.Size()
			} else {
				least = 7
			}
			in.Close()
		}
	}
	return max(least, len(strconv.FormatInt(total, 10)))
}

func count(in *tool.Input, columns []string) (counts, error) {
	wants := func(column string) bool { return slices.Contains(columns, column) }
	t := textCounter{inBytes: in.Call.Bytes}
	byChar := wants("w") || wants("L") || wants("m") && !t.inBytes
	if offset, size, ok := in.Remaining(); ok && !byChar && !wants("l") {
		return counts{"c": size - offset, "m": size - offset}, nil
	}
	var lines, size int64
	err := tool.EachChunk(in, func(chunk []byte) error {
		size += int64(len(chunk))
		lines += int64(bytes.Count(chunk, []byte{'\n'}))
		if byChar {
			t.add(chunk)
		}
		return nil
	})
	chars := size - t.extraBytes - int64(len(t.partial))
	return counts{"l": lines, "w": t.words, "c": size, "m": chars, "L": max(t.longest, t.column)}, err
}

// textCounter counts what takes a look at each character.
type textCounter struct {
	inBytes                bool
	words, column, longest int64
	extraBytes             int64 // those that do not start a character
	inWord                 bool
	partial                []byte // the start of a character that the last chunk cut
}

func (t *textCounter) add(chunk []byte) {
	if len(t.partial) > 0 {
		chunk, t.partial = append(t.partial, chunk...), nil
	}
	for {
		chunk = t.addASCII(chunk)
		if len(chunk) == 0 {
			return
		}
		if !utf8.FullRune(chunk) {
			t.partial = bytes.Clone(chunk)
			return
		}
		r, size := utf8.DecodeRune(chunk)
		chunk = chunk[size:]
		t.extraBytes += int64(max(size-1, 1))
		if size == 1 || !printable.HasRune(r) {
			continue
		}
		t.column += int64(tool.RuneWidth(r))
		const wordJoiner = '\u2060'
		isWord := !unicode.IsSpace(r) && r != wordJoiner
		if isWord && !t.inWord {
			t.words++
		}
		t.inWord = isWord
	}
}

var printable = posixre.Class("print")

// addASCII counts up to the first character that takes more than a byte, and returns the rest.
func (t *textCounter) addASCII(chunk []byte) (rest []byte) {
	words, column, inWord := t.words, t.column, t.inWord // the loop is faster on variables
scan:
	for i, b := range chunk {
		switch {
		case b > ' ' && b <= '~':
			column++
			if !inWord {
				words, inWord = words+1, true
			}
		case b == ' ':
			column, inWord = column+1, false
		case b == '\t':
			column, inWord = column+8-column%8, false
		case b == '\v':
			inWord = false
		case b == '\n' || b == '\r' || b == '\f':
			t.longest = max(t.longest, column)
			column, inWord = 0, false
		case b >= utf8.RuneSelf && !t.inBytes:
			rest = chunk[i:]
			break scan
		}
	}
	t.words, t.column, t.inWord = words, column, inWord
	return rest
}
