package commands

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var seqUtility = tool.Utility{Run: seq, Usage: "[FIRST [STEP]] LAST", Flags: "f|format= s|separator= w|equal-width", Ordered: true,
	IsOperand: func(arg string) bool { return tool.IsDigit(arg[1]) || arg[1] == '.' }}

var (
	seqNumber = lazy.Regexp(`^([-+]?)(\d*)(?:\.(\d*))?$`)
	seqFormat = lazy.Regexp(`^((?:[^%]|%%)*%[-+ 0#]*\d{0,4})(\.\d{0,4})?([efgEG](?:[^%]|%%)*)$`)
)

// seq counts in fixed point, so that no step is lost to rounding.
func seq(c *tool.Call) error {
	if err := c.Expect(1, 3); err != nil {
		return err
	}
	texts := []string{"1", "1", c.Operands[len(c.Operands)-1]}
	copy(texts, c.Operands[:len(c.Operands)-1])
	places := func(text string) int {
		_, fraction, _ := strings.Cut(text, ".")
		return len(fraction)
	}
	scale := max(places(texts[0]), places(texts[1]))
	var numbers [3]int64
	for i, text := range texts {
		m := seqNumber().FindStringSubmatch(text)
		if m == nil || !strings.ContainsAny(text, "0123456789") {
			return tool.Problem("invalid or unsupported number %s", text)
		}
		fraction := m[3] + strings.Repeat("0", scale)
		n, err := strconv.ParseInt(m[1]+"0"+m[2]+fraction[:scale], 10, 62)
		if err != nil {
			return tool.Problem("%s exceeds the limit of 18 digits", text)
		}
		// Only the last number can have more places. Cutting them off must not widen the range.
		if negative := text[0] == '-'; strings.Trim(fraction[scale:], "0") != "" && negative == (numbers[1] > 0) {
			n += int64(tool.ReverseIf(negative, 1))
		}
		numbers[i] = n
	}
	first, step, last := numbers[0], numbers[1], numbers[2]
	if step == 0 {
		return errors.New("the increment is zero")
	}
	width := 0
	if c.Has("w") {
		whole := func(text string) int { return len(strings.TrimPrefix(strings.Split(text, ".")[0], "+")) }
		width = max(whole(texts[0]), whole(texts[2]), 1) + scale + min(scale, 1)
	}
	show := func(out []byte, n int64) []byte { return appendFixed(out, n, scale, width) }
	if c.Has("f") {
		m := seqFormat().FindStringSubmatch(c.Value("f", ""))
		if m == nil {
			return tool.Problem("the format %s needs one of %%e, %%f and %%g", c.Value("f", ""))
		}
		format := m[1] + cmp.Or(m[2], ".6") + m[3]
		show = func(out []byte, n int64) []byte { return fmt.Appendf(out, format, float64(n)/math.Pow10(scale)) }
	}
	separator, n := c.Value("s", "\n"), first
	for ; (step > 0 && n <= last || step < 0 && n >= last) && !c.Stopped(); n += step {
		if n != first {
			c.Print(separator)
		}
		c.PrintBytes(show(c.Out.AvailableBuffer(), n))
	}
	if n != first {
		c.Print("\n")
	}
	return nil
}

// appendFixed appends n with scale digits behind a point, and zeros in front up to width.
func appendFixed(out []byte, n int64, scale, width int) []byte {
	if n < 0 {
		out, n, width = append(out, '-'), -n, width-1
	}
	if scale == 0 && width <= 0 {
		return strconv.AppendInt(out, n, 10)
	}
	digits := fmt.Sprintf("%0*d", max(scale+1, width-min(scale, 1)), n)
	point := len(digits) - scale
	return append(out, strings.TrimSuffix(digits[:point]+"."+digits[point:], ".")...)
}

var yesUtility = tool.Utility{Run: yes, Usage: "[WORD]..."}

func yes(c *tool.Call) error {
	line := strings.Join(c.OperandsOr("y"), " ") + "\n"
	for block := strings.Repeat(line, 1+tool.OutputBufferSize/len(line)); !c.Stopped(); {
		c.Print(block)
	}
	return nil
}
