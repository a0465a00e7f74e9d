package jq

import (
	"encoding/base64"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

var textBuiltins = map[string]native{
	"tostring/0": simple(func(m *machine, v any) any { return m.toText(v) }),
	"tojson/0":   simple(func(m *machine, v any) any { return m.toJSON(v) }),
	"fromjson/0": on("only strings can be parsed", func(m *machine, s string, _ []any) (any, error) { return m.fromJSON(s) }),
	"tonumber/0": func(m *machine, v any, _ []any) (any, error) {
		if s, ok := v.(string); ok {
			if n, ok := m.parseNumber(meter.Bytes(s)); ok {
				return n, nil
			}
		} else if typeOf(v) == numberType {
			return v, nil
		}
		return nil, m.typeError(v, "cannot be parsed as a number")
	},
	"toboolean/0": func(m *machine, v any, _ []any) (any, error) {
		switch v {
		case true, "true":
			return true, nil
		case false, "false":
			return false, nil
		}
		return nil, m.typeError(v, "cannot be parsed as a boolean")
	},
	"utf8bytelength/0": on("only strings have UTF-8 byte length", func(_ *machine, s string, _ []any) (any, error) {
		return float64(len(s)), nil
	}),
	"ascii_downcase/0": changeCase('A', 'a'),
	"ascii_upcase/0":   changeCase('a', 'A'),
	"explode/0": only("explode input must be a string", func(m *machine, s string, _ []any) (any, error) {
		checkLength(utf8.RuneCountInString(s))
		return arrayFrom(m, []rune(s), func(r rune) any { return float64(r) }), nil
	}),
	"implode/0":    only("implode input must be an array", implode),
	"trim/0":       trimming(strings.TrimFunc),
	"ltrim/0":      trimming(strings.TrimLeftFunc),
	"rtrim/0":      trimming(strings.TrimRightFunc),
	"startswith/1": ofTwoStrings("startswith() requires string inputs", strings.HasPrefix),
	"endswith/1":   ofTwoStrings("endswith() requires string inputs", strings.HasSuffix),
	"ltrimstr/1":   ofTwoStrings("startswith() requires string inputs", strings.TrimPrefix),
	"rtrimstr/1":   ofTwoStrings("endswith() requires string inputs", strings.TrimSuffix),
	"split/1": func(m *machine, v any, args []any) (any, error) {
		s, separator, ok := pair[string](v, args[0])
		if !ok {
			return nil, throw("split input and separator must be strings")
		}
		return m.split(s, separator), nil
	},
	"join/1": join,
	"format/1": func(m *machine, v any, args []any) (any, error) {
		name, ok := args[0].(string)
		if !ok {
			return nil, m.typeError(args[0], "is not a valid format")
		}
		return m.format(name, v)
	},
}

func ofTwoStrings[T any](message string, f func(a, b string) T) native {
	return func(_ *machine, v any, args []any) (any, error) {
		a, b, ok := pair[string](v, args[0])
		if !ok {
			return nil, &thrown{message}
		}
		return f(a, b), nil
	}
}

func trimming(trim func(string, func(rune) bool) string) native {
	return only("trim input must be a string", func(_ *machine, s string, _ []any) (any, error) {
		return trim(s, unicode.IsSpace), nil
	})
}

// changeCase moves the 26 letters that start at from.
func changeCase(from, to byte) native {
	return only("explode input must be a string", func(m *machine, s string, _ []any) (any, error) {
		out := []byte(s)
		for i, b := range out {
			if b-from < 26 {
				out[i] = b - from + to
			}
		}
		return m.String(string(out)), nil
	})
}

func implode(m *machine, codes *array, _ []any) (any, error) {
	var out []byte
	for _, code := range codes.view(m) {
		n, ok := toNumber(code)
		if !ok || isNaN(code) {
			return nil, m.typeError(code, "can't be imploded, unicode codepoint needs to be numeric")
		}
		out = utf8.AppendRune(out, rune(toInt(n)))
	}
	return m.String(string(out)), nil
}

// offsets lists the characters at which part starts in s.
func (m *machine) offsets(s, part string) *array {
	var found []any
	for characters := 0; part != ""; characters++ {
		before, _, ok := strings.Cut(s, part)
		if !ok {
			break
		}
		m.Step()
		characters += utf8.RuneCountInString(before)
		found = grow(m, found, any(float64(characters)))
		s = s[len(before):]
		s = s[byteOffset(s, 1):]
	}
	return m.newArray(found)
}

func join(m *machine, v any, args []any) (any, error) {
	var out []byte
	add := func(part any) error {
		s, ok := part.(string)
		if !ok && part != nil {
			return m.pairError(string(out), part, "cannot be added")
		}
		meter.Fit(len(out) + len(s))
		out = append(out, s...)
		return nil
	}
	var separator any
	err := m.eachChild(v, nil, func(item any, _ *path) error {
		if err := add(separator); err != nil {
			return err
		}
		separator = args[0]
		if t := typeOf(item); t == booleanType || t == numberType {
			item = m.toJSON(item)
		}
		return add(item)
	})
	return m.String(string(out)), err
}

var (
	htmlEscapes = strings.NewReplacer("<", "&lt;", ">", "&gt;", "&", "&amp;", "'", "&apos;", `"`, "&quot;", "\x00", `\0`)
	csvEscapes  = strings.NewReplacer(`"`, `""`, "\x00", `\0`)
	tsvEscapes  = strings.NewReplacer("\t", `\t`, "\r", `\r`, "\n", `\n`, `\`, `\\`, "\x00", `\0`)
	shEscapes   = strings.NewReplacer("'", `'\''`, "\x00", `\0`)
)

// format is @name.
func (m *machine) format(name string, v any) (any, error) {
	switch name {
	case "text":
		return m.toText(v), nil
	case "json":
		return m.toJSON(v), nil
	case "csv":
		return m.formatRow(name, v, ",", `"`, csvEscapes)
	case "tsv":
		return m.formatRow(name, v, "\t", "", tsvEscapes)
	case "sh":
		if typeOf(v) != arrayType {
			v = m.arrayOf(v)
		}
		return m.formatRow(name, v, " ", "'", shEscapes)
	}
	s, err := m.recode(name, m.toText(v))
	meter.Fit(len(s))
	return m.String(s), err
}

func (m *machine) recode(name, s string) (string, error) {
	switch name {
	case "html":
		return htmlEscapes.Replace(s), nil
	case "uri":
		return strings.ReplaceAll(url.QueryEscape(s), "+", "%20"), nil
	case "urid":
		decoded, err := url.PathUnescape(s)
		if err != nil || !utf8.ValidString(decoded) {
			return "", m.typeError(s, "is not a valid uri encoding")
		}
		return decoded, nil
	case "base64":
		return base64.StdEncoding.EncodeToString(meter.Bytes(s)), nil
	case "base64d":
		digits, _, _ := strings.Cut(s, "=")
		decoded, err := base64.RawStdEncoding.DecodeString(digits)
		if err == nil {
			return validText(string(decoded)), nil
		}
		if _, err := base64.RawStdEncoding.DecodeString(digits + "A"); err == nil {
			return "", m.typeError(s, "trailing base64 byte found")
		}
		return "", m.typeError(s, "is not valid base64 data")
	}
	return "", throw("%s is not a valid format", name)
}

func (m *machine) formatRow(name string, v any, separator, quote string, escapes *strings.Replacer) (any, error) {
	cells, ok := v.(*array)
	if !ok {
		return nil, m.typeError(v, "cannot be "+name+"-formatted, only array")
	}
	e := encoder{m: m}
	for i, cell := range cells.view(m) {
		if i > 0 {
			e.out = append(e.out, separator...)
		}
		switch t := typeOf(cell); {
		case t == stringType:
			e.out = append(e.out, quote...)
			e.out = append(e.out, escapes.Replace(cell.(string))...)
			e.out = append(e.out, quote...)
		case t >= arrayType && name == "sh":
			return nil, m.typeError(cell, "can not be escaped for shell")
		case t >= arrayType:
			return nil, m.typeError(cell, "is not valid in a csv row")
		case name == "sh" || cell != nil && !isNaN(cell):
			e.value(cell, 0)
		}
		meter.Fit(len(e.out))
	}
	return m.String(string(e.out)), nil
}
