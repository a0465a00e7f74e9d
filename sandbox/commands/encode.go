package commands

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var base64Utility = tool.Utility{Run: runBase64, Usage: "[FILE]", Flags: "d|decode i|ignore-garbage w|wrap#"}

func runBase64(c *tool.Call) error {
	wrapped := &wrapper{Call: c, width: c.Int("w", 76)}
	if err := c.Expect(0, 1); err != nil {
		return err
	}
	return c.EachInput(func(in *tool.Input) error {
		if c.Has("d") {
			return decodeBase64(c, in)
		}
		encoder := base64.NewEncoder(base64.StdEncoding, wrapped)
		err := tool.CopyStream(encoder, in)
		_ = encoder.Close() // a write that fails stops the call
		if wrapped.column > 0 {
			c.Print("\n")
		}
		return err
	})
}

// wrapper prints what it is given in lines of a width, unless that is 0.
type wrapper struct {
	*tool.Call
	width, column int
}

func (w *wrapper) Write(data []byte) (int, error) {
	if w.width == 0 {
		return w.Out.Write(data)
	}
	for rest := data; len(rest) > 0; {
		n := min(len(rest), w.width-w.column)
		w.PrintBytes(rest[:n])
		rest, w.column = rest[n:], (w.column+n)%w.width
		if w.column == 0 {
			w.PrintByte('\n')
		}
	}
	return len(data), nil
}

// decodeBase64 allows padding in the middle, as when two encoded files were joined, which the
// library's streaming decoder does not.
func decodeBase64(c *tool.Call, in *tool.Input) error {
	errInvalid, lenient, alnum := errors.New("invalid input"), c.Has("i"), posixre.Class("alnum")
	var held, spare []byte
	err := tool.EachChunk(in, func(chunk []byte) error {
		if lenient {
			chunk = slices.DeleteFunc(chunk, func(b byte) bool { return !alnum.Has(b) && b != '+' && b != '/' && b != '=' })
		}
		held = append(spare[:0], held...)
		for line := range bytes.Lines(chunk) {
			held = append(held, tool.WithoutEnd(line, '\n')...)
		}
		spare = held
		for len(held) >= 4 {
			n := len(held) &^ 3
			if i := bytes.IndexByte(held[:n], '='); i >= 0 {
				n = i&^3 + 4
			}
			text, _, crlf := bytes.Cut(held[:n], []byte{'\r'}) // the library would skip it
			data, err := base64.StdEncoding.AppendDecode(c.Out.AvailableBuffer(), text)
			c.PrintBytes(data)
			if crlf {
				return errors.New("invalid input: it has CRLF line ends, which -i skips")
			} else if err != nil {
				return errInvalid
			}
			held = held[n:]
		}
		return nil
	})
	if err == nil && len(held) > 0 {
		data, _ := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(held, "=")) // as much as there is
		c.PrintBytes(data)
		return errInvalid
	}
	return err
}

var sha256sumUtility = tool.Utility{Run: sha256sum, Usage: "[FILE]...",
	Flags: "b|binary c|check t|text z|zero ignore-missing quiet status strict tag"}

var (
	escapeName   = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)
	unescapeName = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r")
	sumLine      = regexp.MustCompile(`^\s*(\\?)(?:([[:xdigit:]]{64}) [ *]?(.+?)|SHA256 \((.+)\) = ([[:xdigit:]]{64}))\r?$`)
)

func sha256sum(c *tool.Call) error {
	if c.Has("c") {
		return c.EachInput(func(in *tool.Input) error { return checkSums(c, in) })
	}
	return c.Each(c.OperandsOr("-"), func(name string) error {
		sum, err := digest(c, name)
		if err != nil {
			return err
		}
		if escaped := escapeName.Replace(name); escaped != name && !c.Has("z") {
			c.Print(`\`)
			name = escaped
		}
		switch {
		case c.Has("tag"):
			c.PrintLine("SHA256 (" + name + ") = " + sum)
		case c.Last("b", "t").Name == "b":
			c.PrintLine(sum + " *" + name)
		default:
			c.PrintLine(sum + "  " + name)
		}
		return nil
	})
}

func digest(c *tool.Call, name string) (string, error) {
	hash := sha256.New()
	err := c.WithInput(name, func(in *tool.Input) error { return tool.CopyStream(hash, in) })
	return hex.EncodeToString(hash.Sum(nil)), err
}

func checkSums(c *tool.Call, list *tool.Input) error {
	var checked, failed, malformed int
	err := c.EachLine(list, '\n', func(line []byte) error {
		m := sumLine.FindStringSubmatch(string(line))
		if m == nil {
			if len(line) > 0 && line[0] != '#' {
				malformed++
			}
			return nil
		}
		name := m[3] + m[4]
		if m[1] != "" {
			name = unescapeName.Replace(name)
		}
		sum, err := digest(c, name)
		if tool.IsMissing(err) && c.Has("ignore-missing") {
			return nil
		}
		verdict := "OK"
		checked++
		if err != nil {
			c.Report(err)
			verdict = "FAILED open or read"
		} else if !strings.EqualFold(sum, m[2]+m[5]) {
			failed, verdict = failed+1, "FAILED"
		}
		if strings.Contains(name, "\n") {
			name = `\` + escapeName.Replace(name)
		}
		if !c.Has("status") && (verdict != "OK" || !c.Has("quiet")) {
			c.Printf("%s: %s\n", name, verdict)
		}
		return nil
	})
	if err == nil && checked == 0 {
		return errors.New("no file was verified: no properly formatted line names one")
	}
	if failed > 0 || malformed > 0 && c.Has("strict") {
		c.Status = 1
	}
	if failed+malformed > 0 && !c.Has("status") {
		c.Note("WARNING: %d checksums did NOT match, and %d lines are improperly formatted", failed, malformed)
	}
	return err
}
