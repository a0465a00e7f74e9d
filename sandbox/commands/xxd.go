package commands

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var xxdUtility = tool.Utility{Run: xxd, Usage: "[INPUT [OUTPUT]]", Flags: "b c# g# i l= p r s= u",
	Rewrite: func(args []string) []string { // its long options have one dash
		for i, arg := range args {
			if slices.Contains(strings.Fields("-bits -cols -groupsize -include -len -plain -ps -revert -seek"), arg) {
				args[i] = arg[:2]
			}
		}
		return args
	}}

func xxd(c *tool.Call) error {
	if err := c.Expect(0, 2); err != nil {
		return err
	}
	if c.Has("r") && c.Has("b", "i", "l", "s") {
		return tool.Problem("unsupported option %s with -r", "-"+c.Last("b", "i", "l", "s").Name)
	}
	names := append(slices.Clone(c.OperandsOr("-")), "-")
	return c.WithInput(names[0], func(in *tool.Input) error {
		switch {
		case !c.Has("r"):
			return c.ToFile(names[1], func() error { return dump(c, in) })
		case names[1] == "-":
			return undump(c, in, &forwardWriter{Call: c})
		}
		file, err := c.FS.FS.OpenFile(names[1], os.O_WRONLY|os.O_CREATE, 0o666&^c.Umask) // a dump may patch it
		if err != nil {
			return tool.About(names[1], err)
		}
		defer file.Close()
		return undump(c, in, file)
	})
}

func dump(c *tool.Call, in *tool.Input) error {
	text, fromEnd := strings.CutPrefix(strings.TrimPrefix(c.Value("s", "0"), "+"), "-")
	offset, err := parseOffset(text)
	if err != nil {
		return err
	}
	if fromEnd {
		_, size, regular := in.Remaining()
		if !regular || offset > size {
			return errors.New("cannot seek")
		}
		offset = size - offset
	}
	data, err := part(c, in, offset, "l")
	if tool.UnlessEOF(err) != nil || data == nil {
		return err
	}
	style := c.Last("b", "i", "p").Name
	width := cmp.Or(c.Int("c", 0), map[string]int{"": 16, "b": 6, "i": 12, "p": 30}[style])
	if width > 1<<20 || width > 256 && style == "" {
		return tool.Problem("invalid number of columns %s", c.Value("c", ""))
	}
	digits, group := "%02x", 2
	if c.Has("u") {
		digits = "%02X"
	}
	switch style {
	case "b":
		digits, group = "%08b", 1
	case "i":
		return dumpAsC(c, in.Name, data, width)
	case "p":
		return dumpPlain(c, data, width, digits)
	}
	group = cmp.Or(c.Int("g", group), width)
	total := len(fmt.Sprintf(digits, 0))*width + (width+group-1)/group
	var line []byte
	return eachRow(data, width, func(row []byte) {
		line = line[:0]
		for i, b := range row {
			if i%group == 0 {
				line = append(line, ' ')
			}
			line = fmt.Appendf(line, digits, b)
		}
		c.Printf("%08x:%-*s  %s\n", offset, total, line, dotted(row))
		offset += int64(len(row))
	})
}

func dumpPlain(c *tool.Call, data io.Reader, width int, digits string) error {
	if c.Int("c", width) == 0 {
		defer c.PrintByte('\n')
	} else {
		digits += "\n"
	}
	return eachRow(data, width, func(row []byte) { c.Printf(digits, row) })
}

var notInCName = lazy.Regexp(`\W`)

func dumpAsC(c *tool.Call, file string, data io.Reader, width int) error {
	name := notInCName().ReplaceAllString(file, "_")
	if tool.IsDigit(name[0]) {
		name = "__" + name
	}
	if file != "-" {
		c.Printf("unsigned char %s[] = {\n", name)
	}
	size := 0
	err := eachRow(data, width, func(row []byte) {
		if size > 0 {
			c.Print(",\n")
		}
		text := strings.ReplaceAll(fmt.Sprintf("% #x", row), " ", ", ")
		if c.Has("u") {
			text = strings.ToUpper(text)
		}
		c.Print("  " + text)
		size += len(row)
	})
	if size > 0 {
		c.PrintByte('\n')
	}
	if file != "-" {
		c.Printf("};\nunsigned int %s_len = %d;\n", name, size)
	}
	return err
}

var dumpLine = lazy.Regexp(`^\s*([[:xdigit:]]{1,15}): *((?:[[:xdigit:]]{2} ?)*)`)

func undump(c *tool.Call, in *tool.Input, out io.WriterAt) error {
	var offset int64
	var digits []byte
	isDigit := posixre.Class("xdigit").Has
	return c.EachLine(in, '\n', func(line []byte) error {
		if !c.Has("p") {
			m := dumpLine().FindSubmatch(line)
			if m == nil {
				return nil
			}
			offset, _ = strconv.ParseInt(string(m[1]), 16, 64) // its digits are few enough
			line = m[2]
		}
		digits = append(digits, slices.DeleteFunc(line, func(b byte) bool { return !isDigit(b) })...)
		whole := len(digits) &^ 1
		data, _ := hex.AppendDecode(nil, digits[:whole]) // all are digits
		digits = append(digits[:0], digits[whole:]...)
		_, err := out.WriteAt(data, offset)
		offset += int64(len(data))
		return err
	})
}

// forwardWriter prints at offsets that never go back, with zeros in the gaps.
type forwardWriter struct {
	*tool.Call
	offset int64
}

func (w *forwardWriter) WriteAt(data []byte, offset int64) (int, error) {
	if offset < w.offset {
		return 0, errors.New("cannot seek backwards")
	}
	for ; w.offset < offset && !w.Stopped(); w.offset++ {
		w.PrintByte(0)
	}
	w.offset += int64(len(data))
	return w.Out.Write(data)
}
