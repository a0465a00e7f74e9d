package find

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// list is the action -ls.
func (f *finder) list(n *tool.Node) {
	when, format := time.Unix(0, n.Mtime), "%b %e %R"
	if age := time.Since(when); age < -time.Hour || age > 180*day {
		format = "%b %e  %Y"
	}
	name := tool.WithTarget(n, func(name string) string { return tool.EscapeC(name, `\ "`) })
	f.Printf("%9d %6d %s %3d %-8s %-8[5]s %8d %s %s\n", n.Ino, tool.DiskUsage(&n.Entry)/1024, tool.ModeString(n.Mode),
		n.Links, tool.OwnerName, n.Size(), tool.FormatTime(when, format), name)
}

func (f *finder) printfAction(format string) (predicate, error) {
	t, err := tool.CompileTemplate(format, true, f.directive)
	f.acts = true
	return func(n *tool.Node) bool {
		f.PrintTemplate(t, n)
		return true
	}, err
}

func (f *finder) directive(name, precision string) (func(*tool.Node) string, int) {
	const fraction = ".%N0"
	letter := name[0]
	switch i := strings.IndexByte("bgGiMmnpsuU", letter); {
	case precision != "":
		return nil, 0
	case i >= 0:
		return tool.StatFields["bGgiAahnsUu"[i]], 1
	case strings.IndexByte("act", letter) >= 0:
		return tool.TimeField(letter == 'c', "%a %b %e %T"+fraction+" %Y"), 1
	case strings.IndexByte("ACT", letter) >= 0 && name[1] != 0:
		special := map[byte]string{'@': "%s", '+': "%F+%T", 'S': "%S", 'T': "%T", 'X': "%T"}[name[1]]
		if special != "" {
			return tool.TimeField(letter == 'C', special+fraction), 2
		}
		return tool.TimeField(letter == 'C', "%"+name[1:2]), 2
	}
	return map[byte]func(*tool.Node) string{
		'd': func(n *tool.Node) string { return strconv.Itoa(n.Depth) },
		'f': lastName,
		'h': func(n *tool.Node) string { return tool.Dirname(n.Name) },
		'H': func(*tool.Node) string { return f.root },
		'k': func(n *tool.Node) string { return fmt.Sprint(tool.DiskUsage(&n.Entry) / 1024) },
		'l': func(n *tool.Node) string { return n.Target },
		'P': func(n *tool.Node) string { return strings.TrimPrefix(n.Name[len(f.root):], "/") },
		'y': func(n *tool.Node) string { return tool.KindOf(n.Mode).Find },
	}[letter], 1
}

// lastName is the base name, with the slash that an operand may end in.
func lastName(n *tool.Node) string {
	if strings.HasSuffix(n.Name, "/") {
		return tool.Join(path.Base(n.Name), "")
	}
	return path.Base(n.Name)
}
