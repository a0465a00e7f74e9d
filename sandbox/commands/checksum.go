package commands

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"hash"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A checksum is an algorithm, and the name that --tag gives it.
type checksum struct {
	tag     string
	newHash func() hash.Hash
}

const checksumFlags = "b|binary c|check t|text z|zero ignore-missing quiet status strict tag"

func checksumUtility(tag string, newHash func() hash.Hash) *tool.Utility {
	return &tool.Utility{Run: checksum{tag, newHash}.run, Usage: "[FILE]...", Flags: checksumFlags}
}

var shasumUtility = tool.Utility{Usage: "[FILE]...", Flags: "a|algorithm= " + checksumFlags, Run: func(c *tool.Call) error {
	name := c.Value("a", "1")
	newHash := map[string]func() hash.Hash{"1": sha1.New, "256": sha256.New, "384": sha512.New384, "512": sha512.New}[name]
	if newHash == nil {
		return tool.Problem("unsupported algorithm %s", name)
	}
	return checksum{"SHA" + name, newHash}.run(c)
}}

var (
	escapeName   = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)
	unescapeName = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r")
	sumLine      = lazy.Regexp(`^\s*(\\?)(?:([[:xdigit:]]+) [ *]?(.+?)|(\w+) \((.+)\) = ([[:xdigit:]]+))\r?$`)
)

func (alg checksum) run(c *tool.Call) error {
	if c.Has("c") {
		return c.EachInput(func(in *tool.Input) error { return alg.check(c, in) })
	}
	return c.Each(c.OperandsOr("-"), func(name string) error {
		sum, err := alg.digest(c, name)
		if err != nil {
			return err
		}
		if escaped := escapeName.Replace(name); escaped != name && !c.Has("z") {
			c.Print(`\`)
			name = escaped
		}
		switch {
		case c.Has("tag"):
			c.PrintLine(alg.tag + " (" + name + ") = " + sum)
		case c.Last("b", "t").Name == "b":
			c.PrintLine(sum + " *" + name)
		default:
			c.PrintLine(sum + "  " + name)
		}
		return nil
	})
}

func (alg checksum) digest(c *tool.Call, name string) (string, error) {
	h := alg.newHash()
	err := c.WithInput(name, func(in *tool.Input) error { return tool.CopyStream(h, in) })
	return hex.EncodeToString(h.Sum(nil)), err
}

func (alg checksum) check(c *tool.Call, list *tool.Input) error {
	var checked, failed, malformed int
	err := c.EachLine(list, '\n', func(line []byte) error {
		m := sumLine().FindStringSubmatch(string(line))
		if m == nil || len(m[2]+m[6]) != 2*alg.newHash().Size() || m[4] != "" && m[4] != alg.tag {
			if len(line) > 0 && line[0] != '#' {
				malformed++
			}
			return nil
		}
		name := m[3] + m[5]
		if m[1] != "" {
			name = unescapeName.Replace(name)
		}
		sum, err := alg.digest(c, name)
		if errors.Is(err, syscall.ENOENT) && c.Has("ignore-missing") {
			return nil
		}
		verdict := "OK"
		checked++
		if err != nil {
			c.Report(err)
			verdict = "FAILED open or read"
		} else if !strings.EqualFold(sum, m[2]+m[6]) {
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
