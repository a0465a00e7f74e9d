package commands

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var odUtility = tool.Utility{Run: od, Usage: "[FILE]...",
	Flags: "a A|address-radix= b c d i j|skip-bytes= l N|read-bytes= o s t|format= v|output-duplicates w|width? x"}

// An odFormat shows units of a size, in fields of a width.
type odFormat struct {
	size, width int
	show        func(unit uint64) string
	withText    bool
}

var (
	odShorthands = map[string]string{"a": "a", "b": "o1", "c": "c", "d": "u2", "i": "d4", "l": "d8", "o": "o2", "s": "d2", "x": "x2"}
	odType       = lazy.Regexp(`^(?:([ac])|([doux])([1248CSIL]?))(z?)`)
	odSizes      = map[string]int{"": 4, "1": 1, "C": 1, "2": 2, "S": 2, "4": 4, "I": 4, "8": 8, "L": 8}
	odAddresses  = map[string]string{"o": "%07o", "d": "%07d", "x": "%06x", "n": ""}
	controlNames = strings.Fields("nul soh stx etx eot enq ack bel bs ht nl vt ff cr so si dle dc1 dc2 dc3 dc4 nak syn etb can em sub esc fs gs rs us sp")
)

func odFormats(c *tool.Call) (formats []odFormat, err error) {
	types := ""
	for _, given := range c.Given {
		if given.Name == "t" {
			types += given.Value
		}
		types += odShorthands[given.Name]
	}
	for types = cmp.Or(types, "o2"); types != ""; {
		m := odType().FindStringSubmatch(types)
		if m == nil {
			return nil, tool.Problem("invalid or unsupported type %s", types)
		}
		f := newODFormat(m[1]+m[2], odSizes[m[3]])
		f.withText = m[4] != ""
		formats, types = append(formats, f), types[len(m[0]):]
	}
	return formats, nil
}

func newODFormat(kind string, size int) odFormat {
	f, unused := odFormat{size: size}, 64-8*size
	widest := uint64(math.MaxUint64) >> unused
	switch kind {
	case "a":
		return odFormat{size: 1, width: 3, show: characterName}
	case "c":
		return odFormat{size: 1, width: 3, show: escapedCharacter}
	case "d":
		f.show = func(unit uint64) string { return strconv.FormatInt(int64(unit<<unused)>>unused, 10) }
		widest = widest/2 + 1
	case "u":
		f.show = func(unit uint64) string { return strconv.FormatUint(unit, 10) }
	default:
		format := fmt.Sprintf("%%0%d%s", len(fmt.Sprintf("%"+kind, widest)), kind)
		f.show = func(unit uint64) string { return fmt.Sprintf(format, unit) }
	}
	f.width = len(f.show(widest))
	return f
}

func characterName(unit uint64) string {
	switch b := byte(unit) & unicode.MaxASCII; {
	case int(b) < len(controlNames):
		return controlNames[b]
	case b == unicode.MaxASCII:
		return "del"
	default:
		return string(b)
	}
}

func escapedCharacter(unit uint64) string {
	text := tool.EscapeC(string([]byte{byte(unit)}), "")
	switch {
	case unit == 0:
		return `\0`
	case len(text) == len(`\000`):
		return text[1:]
	}
	return text
}

// parseOffset reads a size that may also be octal or hexadecimal, as in C.
func parseOffset(text string) (int64, error) {
	if n, err := strconv.ParseUint(text, 0, 62); err == nil {
		return int64(n), nil
	}
	return tool.ParseSize(text)
}

// part returns what is left of a stream after skip bytes, up to the length that an option gives.
func part(c *tool.Call, r io.Reader, skip int64, lengthOption string) (io.Reader, error) {
	length, err := parseOffset(c.Value(lengthOption, "1000000T"))
	if err != nil {
		return nil, err
	}
	_, err = io.CopyN(io.Discard, r, skip)
	return io.LimitReader(r, length), err
}

func od(c *tool.Call) error {
	formats, err := odFormats(c)
	if err != nil {
		return err
	}
	address, known := odAddresses[c.Value("A", "o")]
	if !known {
		return tool.Problem("invalid output address radix %s", c.Value("A", ""))
	}
	width, err := tool.ParseCount(cmp.Or(c.Value("w", "16"), "32"))
	if err != nil || width == 0 || width > 1<<20 || slices.ContainsFunc(formats, func(f odFormat) bool { return width%f.size != 0 }) {
		return tool.Problem("invalid width %s", c.Value("w", ""))
	}
	offset, err := parseOffset(c.Value("j", "0"))
	if err != nil {
		return err
	}
	return dumpRows(c, offset, "N", width, address, func(address string, row []byte) { printODRow(c, formats, address, row, width) })
}

var hexdumpUtility = tool.Utility{Run: hexdump, Usage: "-C [FILE]...", Flags: "C|canonical n|length= s|skip= v|no-squeezing"}

func hexdump(c *tool.Call) error {
	if !c.Has("C") {
		return errors.New("only the format of -C is supported")
	}
	offset, err := parseOffset(c.Value("s", "0"))
	if err != nil {
		return err
	}
	return dumpRows(c, offset, "n", 16, "%08x", func(address string, row []byte) {
		half := min(len(row), 8)
		c.Printf("%s  %- 23x  %- 23x  |%s|\n", address, row[:half], row[half:], dotted(row))
	})
}

// dumpRows shows the operands as one stream, with a star in place of rows that repeat.
func dumpRows(c *tool.Call, offset int64, lengthOption string, width int, address string, show func(address string, row []byte)) error {
	var inputs []io.Reader
	for _, name := range c.OperandsOr("-") {
		in, err := c.Open(name)
		c.Report(tool.About(name, err))
		if err == nil {
			defer in.Close()
			inputs = append(inputs, in)
		}
	}
	if inputs == nil {
		return nil
	}
	data, err := part(c, io.MultiReader(inputs...), offset, lengthOption)
	if errors.Is(err, io.EOF) {
		return errors.New("cannot skip past the end of the input")
	}
	if err != nil {
		return err
	}
	var previous []byte
	starred := false
	err = eachRow(data, width, func(row []byte) {
		repeats := bytes.Equal(row, previous) && !c.Has("v")
		if !repeats {
			show(formatAddress(address, offset), row)
		} else if !starred {
			c.Print("*\n")
		}
		previous, starred = append(previous[:0], row...), repeats
		offset += int64(len(row))
	})
	if address != "" && (offset > 0 || !c.Has("C")) {
		c.Print(formatAddress(address, offset) + "\n")
	}
	return err
}

func formatAddress(format string, offset int64) string {
	if format == "" {
		return ""
	}
	return fmt.Sprintf(format, offset)
}

// eachRow passes on a stream in parts of a width, of which only the last may be shorter.
func eachRow(r io.Reader, width int, use func(row []byte)) error {
	buffered, row := bufio.NewReader(r), make([]byte, width)
	for {
		n, err := io.ReadFull(buffered, row)
		if n > 0 {
			use(row[:n])
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// printODRow prints a line for each format. The narrower ones are spread out to match the widest.
func printODRow(c *tool.Call, formats []odFormat, address string, row []byte, width int) {
	total := 0
	for _, f := range formats {
		total = max(total, (f.width+1)*width/f.size)
	}
	for _, f := range formats {
		c.Print(address)
		address = strings.Repeat(" ", len(address))
		fields, column := width/f.size, 0
		for i := 0; i*f.size < len(row); i++ {
			var unit [8]byte
			copy(unit[:f.size], row[i*f.size:])
			end := total - total*(fields-1-i)/fields
			c.Printf("%*s", end-column, f.show(binary.LittleEndian.Uint64(unit[:])))
			column = end
		}
		if f.withText {
			c.Printf("%*s  >%s<", total-column, "", dotted(row))
		}
		c.PrintByte('\n')
	}
}

// dotted is data with a dot for each byte that is not printable ASCII.
func dotted(data []byte) []byte {
	text := bytes.Clone(data)
	for i, b := range text {
		if !printable.Has(b) {
			text[i] = '.'
		}
	}
	return text
}
