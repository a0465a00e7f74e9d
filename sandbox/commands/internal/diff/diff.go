// Package diff is GNU diff.
package diff

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/unified"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// Utility is the command diff.
var Utility = tool.Utility{Run: diff, Usage: "FILE1 FILE2", Trouble: 2,
	Flags: "a|text b|ignore-space-change B|ignore-blank-lines i|ignore-case N|new-file q|brief r|recursive " +
		"s|report-identical-files u|unified U# w|ignore-all-space x|exclude= Z|ignore-trailing-space " +
		"c|context C# I|ignore-matching-lines= p|show-c-function W|width# X|exclude-from= y|side-by-side " +
		"color? label|L= left-column no-dereference normal strip-trailing-cr suppress-common-lines",
	Rewrite: func(args []string) []string { // -u takes no value, so that -ur works, but --unified may
		for i, arg := range args {
			if lines, ok := strings.CutPrefix(arg, "--unified="); ok {
				args[i] = "-U" + lines
			} else if lines, ok := strings.CutPrefix(arg, "--context="); ok {
				args[i] = "-C" + lines
			}
		}
		return args
	}}

// differ is a run of diff.
type differ struct {
	*tool.Call
	style    string // u, c or y, or empty for the normal format
	context  int
	colored  bool
	ignored  *posixre.Regexp // of -I
	excluded tool.Globs
}

func diff(c *tool.Call) error {
	d := &differ{Call: c}
	if err := d.configure(); err != nil {
		return err
	}
	a, b := c.Operands[0], c.Operands[1]
	var err error
	switch aIsDir, bIsDir := c.IsDir(a), c.IsDir(b); {
	case a == "-" && bIsDir, b == "-" && aIsDir:
		err = errors.New("cannot compare '-' to a directory")
	case aIsDir && !bIsDir && d.Exists(b):
		a, err = d.namesake(a, b)
	case bIsDir && !aIsDir && d.Exists(a):
		b, err = d.namesake(b, a)
	}
	if err != nil {
		return err
	}
	return d.compare(a, b, nil)
}

// namesake returns what a directory has under the name of a file. It must exist, even under -N.
func (d *differ) namesake(dir, file string) (string, error) {
	name := tool.Join(tool.NoSlash(dir), path.Base(file))
	_, err := d.Stat(name, false)
	return name, tool.About(name, err)
}

func (d *differ) configure() error {
	if err := d.Expect(2, 2); err != nil {
		return err
	}
	for _, given := range d.Given {
		if !slices.Contains([]string{"u", "U", "c", "C", "y"}, given.Name) {
			continue
		}
		style := strings.ToLower(given.Name)
		if d.style != "" && d.style != style {
			return errors.New("conflicting output style options")
		}
		d.style = style
	}
	if d.style != "" && d.Has("normal") {
		return errors.New("conflicting output style options")
	}
	if d.style == "" && d.Has("p") && !d.Has("normal") {
		d.style = "c"
	}
	if d.style == "u" || d.style == "c" {
		d.context = d.Int(strings.ToUpper(d.style), 3)
	}
	if width := d.Int("W", 1); width < 1 || width > maxWidth {
		return tool.Problem("invalid width %s", d.Value("W", ""))
	}
	patterns, err := d.ReadPatterns("X")
	if err != nil {
		return err
	}
	d.excluded, err = d.CompileGlobs(append(patterns, d.Values("x")...))
	if err != nil {
		return err
	}
	if d.Has("I") {
		d.ignored, err = d.Regexp(posixre.Options{}, d.Values("I")...)
		if err != nil {
			return err
		}
	}
	d.colored, err = d.Colored()
	return err
}

func (d *differ) differs() { d.Status = max(d.Status, 1) }

// A pair is the inodes of two directories that are compared. A missing one has 0.
type pair [2]uint64

// loops reports whether each side that exists has come back to one of its own ancestors.
func loops(ancestors []pair, dirs pair) bool {
	for side, ino := range dirs {
		if ino != 0 && !slices.ContainsFunc(ancestors, func(above pair) bool { return above[side] == ino }) {
			return false
		}
	}
	return true
}

// compare compares two files or directories. A node with no Path is a missing one, under -N.
func (d *differ) compare(first, second string, ancestors []pair) error {
	var nodes [2]*tool.Node
	for i, name := range []string{first, second} {
		n, err := d.Stat(name, !d.Has("no-dereference"))
		if name == "-" {
			n.Path, n.Mode, n.Mtime = name, 0, time.Now().UnixNano()
		} else if err != nil && (!errors.Is(err, syscall.ENOENT) || !d.Has("N") || i == 1 && nodes[0].Path == "") {
			return tool.About(name, err)
		}
		nodes[i] = n
	}
	a, b := nodes[0], nodes[1]
	switch isDir := a.Mode.IsDir() || b.Mode.IsDir(); {
	case a.IsSymlink() && b.IsSymlink():
		if a.Target != b.Target {
			d.differs()
			d.Printf("Symbolic links %s and %s differ\n", a.Name, b.Name)
		}
	case !isDir && !a.IsSymlink() && !b.IsSymlink():
		return d.compareFiles(a, b, ancestors != nil)
	case a.IsSymlink() || b.IsSymlink() || a.Mode.IsDir() != b.Mode.IsDir() && a.Path != "" && b.Path != "":
		d.differs()
		d.Printf("File %s is a %s while file %s is a %s\n", a.Name, tool.KindName(a), b.Name, tool.KindName(b))
	case ancestors != nil && !d.Has("r"):
		d.Printf("Common subdirectories: %s and %s\n", a.Name, b.Name)
	case loops(ancestors, pair{a.Ino, b.Ino}):
		return tool.Problem("%s: recursive directory loop", a.Name)
	default:
		return d.compareDirs(a, b, append(ancestors, pair{a.Ino, b.Ino}))
	}
	return nil
}

func (d *differ) compareDirs(a, b *tool.Node, ancestors []pair) error {
	holders := map[string][]*tool.Node{}
	for _, dir := range []*tool.Node{a, b} {
		if dir.Path == "" {
			continue
		}
		entries, err := d.Children(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := path.Base(entry.Path)
			holders[name] = append(holders[name], dir)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		switch {
		case d.excluded.Match(name) || d.Stopped():
		case len(holders[name]) == 1 && !d.Has("N"):
			d.differs()
			d.Printf("Only in %s: %s\n", holders[name][0].Name, name)
		default:
			d.Report(d.compare(tool.Join(a.Name, name), tool.Join(b.Name, name), ancestors))
		}
	}
	return nil
}

func (d *differ) compareFiles(a, b *tool.Node, inDir bool) error {
	labels := append(d.Values("label"), "", "")
	names := [2]string{cmp.Or(labels[0], a.Name), cmp.Or(labels[1], b.Name)}
	same, err := d.showChanges(a, b, names, func() {
		if inDir {
			d.Printf("diff %s%s %s\n", d.typedOptions(), quoteC(names[0]), quoteC(names[1]))
		}
		if d.style == "u" || d.style == "c" {
			d.printLabels(cmp.Or(labels[0], d.stamp(a)), cmp.Or(labels[1], d.stamp(b)))
		}
	})
	switch {
	case err != nil:
		return err
	case same && d.Has("s"):
		d.Printf("Files %s and %s are identical\n", names[0], names[1])
	case !same && d.Has("q"):
		d.Printf("Files %s and %s differ\n", names[0], names[1])
	}
	if !same {
		d.differs()
	}
	return nil
}

// showChanges prints the differences, if there are any and -q was not given, after calling heading.
func (d *differ) showChanges(a, b *tool.Node, names [2]string, heading func()) (same bool, err error) {
	exact := !d.Has("b", "B", "i", "I", "w", "Z", "strip-trailing-cr")
	showsAll := d.style == "y" && !d.Has("q", "suppress-common-lines")
	if a.Ino != 0 && b.Ino != 0 && !showsAll { // files of the tree, which can be read twice, and so at any size
		same, err = d.identical(a, b)
		if same || err != nil || exact && d.Has("q") {
			return same, err
		}
	}
	var texts [2][]byte
	for i, n := range []*tool.Node{a, b} {
		if n.Path != "" && err == nil {
			texts[i], err = d.ReadAll(n.Name, unified.MaxBytes)
		}
	}
	same = bytes.Equal(texts[0], texts[1]) || a.Path == b.Path
	if same && !showsAll || err != nil {
		return same, err
	}
	if !d.Has("a") && (unified.IsBinary(texts[0]) || unified.IsBinary(texts[1])) {
		if !same && !d.Has("q") {
			d.Printf("Binary files %s and %s differ\n", names[0], names[1])
		}
		return same, nil
	}
	count := bytes.Count(texts[0], []byte{'\n'}) + bytes.Count(texts[1], []byte{'\n'})
	if count > tool.MaxLines {
		return false, tool.ErrTooManyLines
	}
	d.Reserve(len(texts[0]) + len(texts[1]) + count*tool.LineOverhead)
	if d.Stopped() {
		return false, d.Ctx.Err()
	}
	before, after := d.lines(texts[0]), d.lines(texts[1])
	hunks, err := d.hunks(before, after)
	if len(hunks) == 0 && !showsAll || d.Has("q") || err != nil {
		return len(hunks) == 0, err
	}
	heading()
	p := &printer{differ: d, before: before, after: after}
	p.print(hunks)
	return len(hunks) == 0, nil
}

func (d *differ) identical(a, b *tool.Node) (same bool, err error) {
	same = a.Size() == b.Size()
	if !same || a.Ino == b.Ino || a.Content == b.Content {
		return same, nil
	}
	err = d.WithInputs(a.Name, b.Name, func(x, y *tool.Input) error {
		shorter, err := tool.CompareStreams(x, y, math.MaxInt64, func(int64, int64, byte, byte) bool {
			same = false
			return false
		})
		same = same && shorter == nil
		return err
	})
	return same, err
}

var plainWord = lazy.Regexp(`^[-\w+,./:@%]+$`)

// typedOptions repeats the options as the user wrote them, each followed by a space.
func (d *differ) typedOptions() (text string) {
	words := slices.Clone(d.Args[1:])
	for _, operand := range d.Operands {
		i := slices.Index(words, operand)
		words = slices.Delete(words, max(i, 0), i+1)
	}
	for _, word := range words {
		if !plainWord().MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		text += word + " "
	}
	return text
}

// quoteC puts a name in C's quotes if patch could misread it.
func quoteC(name string) string {
	if escaped := tool.EscapeC(name, `\"`); escaped != name || strings.Contains(name, " ") {
		return `"` + escaped + `"`
	}
	return name
}
