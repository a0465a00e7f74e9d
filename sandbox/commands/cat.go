package commands

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"
)

var catUtility = utility{run: cat, usage: "[FILE]...",
	flags: "A|show-all b|number-nonblank e E|show-ends n|number s|squeeze-blank t T|show-tabs v|show-nonprinting"}

func cat(c *call) error {
	output := regularFile(c.Stdout)
	show := catDecorator(c)
	return c.eachInput(func(in *input) error {
		if offset, size, _ := in.remaining(); offset < size && in.is(output) {
			return errIsOutput
		}
		if len(c.given) == 0 {
			return copyStream(c.out, in)
		}
		return eachChunk(in, show)
	})
}

// catDecorator returns a function that prints data as cat's options ask. Lines run on across files.
func catDecorator(c *call) func([]byte) error {
	var (
		number, numberBlank, squeeze = c.has("n", "b"), !c.has("b"), c.has("s")
		ends, tabs, others           = c.has("A", "E", "e"), c.has("A", "T", "t"), c.has("A", "v", "e", "t")
		line, newlines               = 0, 1 // newlines counts those in a row
	)
	return func(chunk []byte) error {
		for i := 0; i < len(chunk); i++ {
			b := chunk[i]
			if b == '\n' && newlines > 1 && squeeze {
				continue
			}
			if newlines > 0 && number && (b != '\n' || numberBlank) {
				line++
				c.printNumber(line, 6)
				c.writeByte('\t')
			}
			newlines++
			if b != '\n' {
				newlines = 0
			}
			switch {
			case b == '\n' && ends:
				c.print("$\n")
			case b == '\t' && tabs, b != '\t' && b != '\n' && others,
				b == '\r' && ends && i+1 < len(chunk) && chunk[i+1] == '\n':
				c.print(caretNotation(b))
			case b != '\n' && !ends && !tabs && !others:
				text := withoutEnd(firstLine(chunk[i:], '\n'), '\n')
				c.write(text)
				i += len(text) - 1
			default:
				c.writeByte(b)
			}
		}
		return nil
	}
}

func caretNotation(b byte) string {
	switch {
	case b >= 0x80:
		return "M-" + caretNotation(b-0x80)
	case b < ' ' || b == 0x7f:
		return "^" + string(b^0x40)
	}
	return string(b)
}

var nlUtility = utility{run: nl, usage: "[FILE]...",
	flags: "b|body-numbering= s|number-separator= v|starting-line-number= w|number-width="}

func nl(c *call) error {
	const maxWidth = 1000
	number, width, style, separator := 1, 6, c.value("b", "t"), c.value("s", "\t")
	switch err := cmp.Or(c.count("v", &number), c.count("w", &width)); {
	case err != nil:
		return err
	case style != "a" && style != "t":
		return problem("unsupported option %s", "-b"+style)
	case width < 1 || width > maxWidth:
		return problem("invalid line number field width %s", c.value("w", ""))
	}
	return c.eachInput(func(in *input) error {
		return c.eachLine(in, '\n', func(line []byte) error {
			if len(line) == 0 && style == "t" {
				c.printLine(strings.Repeat(" ", width+len(separator)))
				return nil
			}
			c.printNumber(number, width)
			c.print(separator)
			c.write(line)
			c.writeByte('\n')
			number++
			return nil
		})
	})
}

var teeUtility = utility{run: tee, usage: "[FILE]...", flags: "a|append"}

func tee(c *call) error {
	type output struct {
		io.Writer
		name string
	}
	flag := os.O_TRUNC
	if c.has("a") {
		flag = os.O_APPEND
	}
	// Standard output is written directly, so that the files are still filled if it fails.
	outputs := []output{{c.Stdout, "standard output"}}
	for _, name := range c.operands {
		file, err := c.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o666&^c.Umask)
		c.report(about(name, err))
		if err == nil {
			defer file.Close()
			outputs = append(outputs, output{file, name})
		}
	}
	return c.withInput("-", func(in *input) error {
		return unlessEOF(eachChunk(in, func(chunk []byte) error {
			outputs = slices.DeleteFunc(outputs, func(o output) bool {
				_, err := o.Write(chunk)
				c.report(about(o.name, err))
				return err != nil
			})
			if len(outputs) == 0 {
				return io.EOF
			}
			return nil
		}))
	})
}
