package commands

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var trUtility = tool.Utility{Run: tr, Usage: "SET1 [SET2]", Ordered: true,
	Flags: "c|C|complement d|delete s|squeeze-repeats t|truncate-set1"}

// translation is what tr does to each byte.
type translation struct {
	to                [256]byte
	deleted, squeezed [256]bool
}

func tr(c *tool.Call) error {
	t, err := newTranslation(&c.Options)
	if err != nil {
		return err
	}
	last := -1
	return c.WithInput("-", func(in *tool.Input) error {
		return tool.EachChunk(in, func(chunk []byte) error {
			kept := chunk[:0]
			for _, b := range chunk {
				if to := t.to[b]; !t.deleted[b] && (int(to) != last || !t.squeezed[to]) {
					kept, last = append(kept, to), int(to)
				}
			}
			c.PrintBytes(kept)
			return nil
		})
	})
}

func newTranslation(o *tool.Options) (*translation, error) {
	remove, squeeze, least, most := o.Has("d"), o.Has("s"), 2, 2
	if remove != squeeze {
		least = 1
	}
	if remove && !squeeze {
		most = 1
	}
	if err := o.Expect(least, most); err != nil {
		return nil, err
	}
	from, err := expandSet(o.Operands[0], -1)
	if o.Has("c") {
		from = bytesWhere(func(b byte) bool { return bytes.IndexByte(from, b) < 0 })
	}
	to := from
	if len(o.Operands) == 2 && err == nil {
		to, err = expandSet(o.Operands[1], len(from))
	}
	if err != nil {
		return nil, err
	}
	if !remove && o.Has("t") {
		from = from[:min(len(from), len(to))]
	}
	t := &translation{to: [256]byte(bytesWhere(func(byte) bool { return true }))}
	for i, b := range from {
		t.deleted[b] = remove
		if !remove && len(to) == 0 {
			return nil, errors.New("when not truncating set1, string2 must be non-empty")
		} else if !remove {
			t.to[b] = to[min(i, len(to)-1)]
		}
	}
	for _, b := range to {
		t.squeezed[b] = squeeze
	}
	return t, nil
}

func bytesWhere(test func(byte) bool) (set []byte) {
	for b := range 256 {
		if test(byte(b)) {
			set = append(set, byte(b))
		}
	}
	return set
}

var (
	namedClass  = lazy.Regexp(`^\[:(\w*):\]`)
	repeatCount = lazy.Regexp(`^\*(\d*)\]`)
)

const maxSetBytes = 1 << 20

// expandSet lists the bytes of a set. "[x*]" fills it up to length, which is negative for the first set.
func expandSet(spec string, length int) (set []byte, err error) {
	fillAt, filler := -1, byte(0)
	for spec != "" {
		if len(set) > maxSetBytes {
			return nil, tool.TooLarge("the set", maxSetBytes)
		}
		if m := namedClass().FindStringSubmatch(spec); m != nil {
			class := posixre.Class(m[1])
			if class == nil {
				return nil, tool.Problem("invalid character class %s", m[1])
			}
			set, spec = append(set, bytesWhere(class.Has)...), spec[len(m[0]):]
			continue
		}
		if len(spec) >= 5 && spec[:2] == "[=" && spec[3:5] == "=]" {
			set, spec = append(set, spec[2]), spec[5:]
			continue
		}
		if len(spec) > 1 && spec[0] == '[' {
			b, rest := tool.Unescape(spec[1:])
			if m := repeatCount().FindStringSubmatch(rest); m != nil {
				n, _ := strconv.ParseUint(m[1], 0, 20)
				if n == 0 && (length < 0 || fillAt >= 0) {
					return nil, errors.New("[c*] may appear only once, and only in string2")
				} else if n == 0 {
					fillAt, filler = len(set), b
				}
				set, spec = append(set, bytes.Repeat([]byte{b}, int(n))...), rest[len(m[0]):]
				continue
			}
		}
		first, rest := tool.Unescape(spec)
		last := first
		if len(rest) > 1 && rest[0] == '-' {
			last, rest = tool.Unescape(rest[1:])
			if last < first {
				return nil, tool.Problem("the range %s is in reverse order", spec[:len(spec)-len(rest)])
			}
		}
		set, spec = append(set, bytesWhere(func(b byte) bool { return first <= b && b <= last })...), rest
	}
	if fillAt >= 0 {
		set = slices.Insert(set, fillAt, bytes.Repeat([]byte{filler}, max(length-len(set), 0))...)
	}
	return set, nil
}
