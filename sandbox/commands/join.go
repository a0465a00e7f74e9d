package commands

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var joinUtility = tool.Utility{Run: join, Usage: "FILE1 FILE2", Flags: "1# 2# a# e= i|ignore-case j# o= t= v# header" + orderFlags}

// joiner is a run of join.
type joiner struct {
	merger
	separator string // empty for runs of blanks
	keyField  [2]int
	format    []joinField // of -o
	lone      [2]bool     // a side's lines with no partner are printed
}

// A joinField is one of a side, counted from 0, or else the key.
type joinField struct {
	side, index int
	isKey       bool
}

func join(c *tool.Call) error {
	j := &joiner{merger: merger{Call: c}, separator: strings.Replace(c.Value("t", ""), `\0`, "\x00", 1)}
	if err := j.configure(); err != nil {
		return err
	}
	fold := c.Has("i")
	j.key = func(side int, line []byte) []byte {
		key := []byte(fieldAt(j.split(line), j.keyField[side]))
		for i := 0; fold && i < len(key); i++ {
			key[i] = posixre.Upper(key[i])
		}
		return key
	}
	return j.open(j.run)
}

func (j *joiner) configure() error {
	if len(j.separator) > 1 {
		return tool.Problem("the separator %s is not one byte", j.separator)
	}
	if j.Has("t") && j.separator == "" {
		j.separator = "\n"
	}
	j.keyField = [2]int{j.Int("1", j.Int("j", 1)) - 1, j.Int("2", j.Int("j", 1)) - 1}
	if min(j.keyField[0], j.keyField[1]) < 0 {
		return errors.New("fields are numbered from 1")
	}
	for _, number := range slices.Concat(j.Values("a"), j.Values("v")) {
		if number != "1" && number != "2" {
			return tool.Problem("invalid file number %s", number)
		}
		j.lone[number[0]-'1'] = true
	}
	if j.Value("o", "") == "auto" {
		return nil
	}
	for spec := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(j.Values("o"), " "), ",", " ")) {
		file, field, _ := strings.Cut(spec, ".")
		index, _ := tool.ParseCount(field)
		if spec != "0" && (file != "1" && file != "2" || index == 0) {
			return tool.Problem("invalid field specifier %s", spec)
		}
		j.format = append(j.format, joinField{side: int(file[0]) - '1', index: index - 1, isKey: spec == "0"})
	}
	return nil
}

func (j *joiner) split(line []byte) []string {
	if len(line) == 0 {
		return []string{}
	}
	if j.separator != "" {
		return strings.Split(string(line), j.separator)
	}
	fields := strings.FieldsFunc(string(line), func(r rune) bool { return r == ' ' || r == '\t' })
	if tool.IsBlank(line[len(line)-1]) {
		fields = append(fields, "")
	}
	return fields
}

func fieldAt(fields []string, i int) string {
	if i < len(fields) {
		return fields[i]
	}
	return ""
}

func (j *joiner) run() {
	firsts := [2][]string{j.split(j.sides[0].line), j.split(j.sides[1].line)}
	if j.Value("o", "") == "auto" {
		j.format = j.usualFormat(firsts)
	}
	if j.Has("header") && j.more() {
		j.print(firsts)
		j.keys = [2][]byte{}
		j.advance(0)
		j.advance(1)
	}
	for j.more() {
		side, paired := j.lesser()
		if paired {
			j.pair()
			continue
		}
		if j.lone[side] {
			var lines [2][]string
			lines[side] = j.split(j.sides[side].line)
			j.print(lines)
		}
		inTail := j.sides[1-side].done
		j.advance(side)
		j.unpaired = j.unpaired || !inTail
	}
}

// pair prints each line on the left that has the current key with each such line on the right.
func (j *joiner) pair() {
	key := bytes.Clone(j.keys[0])
	atKey := func(side int) bool { return !j.sides[side].done && bytes.Equal(j.keys[side], key) }
	var rights [][]string
	for held := 0; atKey(1); j.advance(1) {
		fields := j.split(j.sides[1].line)
		rights = append(rights, fields)
		held += len(j.sides[1].line) + tool.LineOverhead*(1+len(fields))
		j.Reserve(held)
		if held > tool.MaxBuffered {
			j.Report(tool.TooLarge("the text with one key", tool.MaxBuffered))
			j.sides[0].done, j.sides[1].done = true, true
		}
	}
	for ; atKey(0); j.advance(0) {
		left := j.split(j.sides[0].line)
		for i := 0; i < len(rights) && !j.Has("v") && !j.Stopped(); i++ {
			j.print([2][]string{left, rights[i]})
		}
	}
}

// usualFormat is the key, and then the other fields of each line.
func (j *joiner) usualFormat(lines [2][]string) []joinField {
	format := []joinField{{isKey: true}}
	for side, fields := range lines {
		for i := range fields {
			if i != j.keyField[side] {
				format = append(format, joinField{side: side, index: i})
			}
		}
	}
	return format
}

// print prints two lines as one. Either may be nil.
func (j *joiner) print(lines [2][]string) {
	format := j.format
	if format == nil {
		format = j.usualFormat(lines)
	}
	for i, f := range format {
		if i > 0 {
			j.Print(cmp.Or(j.separator, " "))
		}
		if f.isKey {
			f.side = 0
			if lines[0] == nil {
				f.side = 1
			}
			f.index = j.keyField[f.side]
		}
		j.Print(cmp.Or(fieldAt(lines[f.side], f.index), j.Value("e", "")))
	}
	j.PrintLine("")
}
