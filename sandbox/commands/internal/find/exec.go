package find

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// batch gathers the names for one "-exec ... {} +".
type batch struct {
	command, names []string
	dir            string
	size           int
}

// exec parses the rest of -exec or -execdir.
func (f *finder) exec(name string) (predicate, error) {
	end := 0
	for end < len(f.args) && f.args[end] != ";" && (f.args[end] != "+" || end == 0 || f.args[end-1] != "{}") {
		end++
	}
	if end == 0 || end == len(f.args) {
		return nil, tool.Problem("missing argument to %s", name)
	}
	command, batched := f.args[:end], f.args[end] == "+"
	f.args, f.acts = f.args[end+1:], true
	locate := func(n *tool.Node) (dir, file string) {
		if name == "-execdir" && lastName(n) == "/" {
			return "/", "/"
		}
		if name == "-execdir" {
			return tool.Dirname(n.Name), "./" + lastName(n)
		}
		return "", n.Name
	}
	if !batched {
		return func(n *tool.Node) bool {
			dir, file := locate(n)
			argv, err := tool.ReplaceInAll(command, "{}", file)
			f.Report(err)
			return err == nil && f.spawn(dir, argv) == 0
		}, nil
	}
	b := &batch{command: command[:end-1]}
	if slices.ContainsFunc(b.command, func(word string) bool { return strings.Contains(word, "{}") }) {
		return nil, tool.Problem("only one {} is supported with %s", name+" ... +")
	}
	f.batches = append(f.batches, b)
	return func(n *tool.Node) bool {
		dir, file := locate(n)
		if dir != b.dir || b.size+len(file) >= tool.MaxCommandLine {
			f.runBatch(b)
		}
		b.dir, b.names, b.size = dir, append(b.names, file), b.size+len(file)+1
		return true
	}, nil
}

func (f *finder) runBatch(b *batch) {
	if len(b.names) > 0 && f.spawn(b.dir, slices.Concat(b.command, b.names)) != 0 {
		f.Status = 1
	}
	b.names, b.size = nil, 0
}

// spawn runs a command, in dir unless that is empty, and returns its status.
func (f *finder) spawn(dir string, argv []string) int {
	f.Flush()
	child := f.Child(argv...)
	if dir != "" {
		if err := child.Chdir(dir); err != nil {
			f.Report(tool.About(dir, err))
			return 1
		}
	}
	status := f.RunChild(f.Ctx, child)
	f.Quit = f.Quit || status == sandbox.StatusBrokenPipe
	return status
}
