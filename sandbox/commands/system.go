package commands

import (
	"cmp"
	"errors"
	"runtime"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var whoamiUtility = tool.Utility{Run: func(c *tool.Call) error { return printFact(c, tool.OwnerName) }}

const hostname = "sandbox"

var hostnameUtility = tool.Utility{Run: func(c *tool.Call) error { return printFact(c, hostname) }}

var nprocUtility = tool.Utility{Flags: "all ignore#", Run: func(c *tool.Call) error {
	return printFact(c, strconv.Itoa(max(runtime.GOMAXPROCS(0)-c.Int("ignore", 0), 1)))
}}

func printFact(c *tool.Call, fact string) error {
	if err := c.Expect(0, 0); err != nil {
		return err
	}
	c.PrintLine(fact)
	return nil
}

var idUtility = tool.Utility{Run: id, Usage: "[USER]", Flags: "g|group G|groups n|name r|real u|user"}

func id(c *tool.Call) error {
	for _, user := range c.Operands {
		if user != tool.OwnerName && user != tool.OwnerID {
			return tool.Problem("%s: no such user", user)
		}
	}
	switch one := c.Has("g", "G", "u"); {
	case one && c.Has("n"):
		c.PrintLine(tool.OwnerName)
	case one:
		c.PrintLine(tool.OwnerID)
	case c.Has("n", "r"):
		return errors.New("-n and -r need one of -u, -g and -G")
	default:
		c.Printf("uid=%s gid=%[1]s groups=%[1]s\n", tool.OwnerID+"("+tool.OwnerName+")")
	}
	return nil
}

var unameUtility = tool.Utility{Run: uname,
	Flags: "a|all m|machine n|nodename o|operating-system r|kernel-release s|kernel-name v|kernel-version"}

// uname names the system that the shell follows, whatever the host's is.
func uname(c *tool.Call) error {
	machine := cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64", "386": "i686", "wasm": "wasm32"}[runtime.GOARCH], runtime.GOARCH)
	var facts []string
	for _, fact := range [][2]string{{"s", "Linux"}, {"n", hostname}, {"r", "0.0.0"}, {"v", "vfsmirror"}, {"m", machine}, {"o", "GNU/Linux"}} {
		if c.Has("a", fact[0]) {
			facts = append(facts, fact[1])
		}
	}
	return printFact(c, cmp.Or(strings.Join(facts, " "), "Linux"))
}
