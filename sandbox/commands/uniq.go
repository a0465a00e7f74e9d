package commands

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var uniqUtility = utility{run: uniq, usage: "[INPUT [OUTPUT]]",
	flags: "c|count d|repeated D f|skip-fields= i|ignore-case s|skip-chars= u|unique w|check-chars= z|zero-terminated"}

func uniq(c *call) error {
	fields, chars, width := 0, 0, math.MaxInt
	if err := cmp.Or(c.expect(0, 2), c.count("f", &fields), c.count("s", &chars), c.count("w", &width)); err != nil {
		return err
	}
	key := func(line []byte) []byte {
		for n := 0; n < fields && len(line) > 0; n++ {
			line = line[blankFieldLen(line):]
		}
		line = line[min(chars, len(line)):]
		return line[:min(width, len(line))]
	}
	equal := bytes.Equal
	if c.has("i") {
		equal = func(a, b []byte) bool {
			return slices.EqualFunc(a, b, func(x, y byte) bool { return posixre.Upper(x) == posixre.Upper(y) })
		}
	}
	names := append(slices.Clone(c.operandsOr("-")), "-")
	return c.withInput(names[0], func(in *input) error {
		return c.toFile(names[1], func() error {
			return uniqLines(c, in, func(a, b []byte) bool { return equal(key(a), key(b)) })
		})
	})
}

func uniqLines(c *call, in *input, same func(a, b []byte) bool) error {
	var (
		counted, all, end = c.has("c"), c.has("D"), c.lineEnd()
		single, repeated  = !c.has("d", "D"), !c.has("u")
		eager             = single && repeated && !counted // a line can go out before its run ends
		kept              []byte
		run               int
	)
	show := func() {
		if counted {
			c.printNumber(run, 7)
			c.writeByte(' ')
		}
		c.write(kept)
		c.writeByte(end)
	}
	endRun := func() {
		if !eager && (run == 1 && single || run > 1 && repeated) {
			show()
		}
	}
	err := c.eachLine(in, end, func(line []byte) error {
		if run > 0 && same(kept, line) {
			run++
			if all {
				show()
				kept = append(kept[:0], line...)
			}
			return nil
		}
		endRun()
		kept, run = append(kept[:0], line...), 1
		if eager {
			show()
		}
		return nil
	})
	endRun()
	return err
}
