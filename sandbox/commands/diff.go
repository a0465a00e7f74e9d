package commands

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/transfer/unified"
)

var diffUtility = utility{run: diff, usage: "FILE1 FILE2", trouble: 2,
	flags: "a|text b|ignore-space-change B|ignore-blank-lines i|ignore-case N|new-file q|brief r|recursive " +
		"s|report-identical-files u|unified U= w|ignore-all-space x|exclude= Z|ignore-trailing-space " +
		"color? label= strip-trailing-cr",
	rewrite: func(args []string) []string { // -u takes no value, so that -ur works, but --unified may
		for i, arg := range args {
			if strings.HasPrefix(arg, "--unified=") {
				args[i] = "-U" + strings.TrimPrefix(arg, "--unified=")
			}
		}
		return args
	}}

// differ is a run of diff.
type differ struct {
	*call
	context  int
	excluded globs
}

func diff(c *call) (err error) {
	d := &differ{call: c, context: 3}
	d.excluded, err = c.compileGlobs(c.values("x"))
	err = cmp.Or(err, c.expect(2, 2), c.count("U", &d.context), c.noColor())
	if err != nil {
		return err
	}
	a, b := c.operands[0], c.operands[1]
	if aIsDir, bIsDir := c.isDir(a), c.isDir(b); aIsDir && !bIsDir && d.exists(b) {
		a = join(a, path.Base(b))
	} else if bIsDir && !aIsDir && d.exists(a) {
		b = join(b, path.Base(a))
	}
	return d.compare(a, b, nil)
}

func (d *differ) differs() { d.status = max(d.status, 1) }

// compare compares two files or directories. A node with no Path is a missing one, under -N.
func (d *differ) compare(first, second string, ancestors []uint64) error {
	var nodes [2]*node
	for i, name := range []string{first, second} {
		n, err := d.stat(name, true)
		if name == "-" {
			n.Path, n.Mode, n.Mtime = name, 0, time.Now().UnixNano()
		} else if err != nil && (!isMissing(err) || !d.has("N") || i == 1 && nodes[0].Path == "") {
			return about(name, err)
		}
		nodes[i] = n
	}
	a, b := nodes[0], nodes[1]
	switch isDir := a.Mode.IsDir() || b.Mode.IsDir(); {
	case !isDir:
		return d.compareFiles(a, b, ancestors != nil)
	case a.Mode.IsDir() != b.Mode.IsDir() && a.Path != "" && b.Path != "":
		d.differs()
		d.printf("File %s is a %s while file %s is a %s\n", a.name, kindName(a), b.name, kindName(b))
	case ancestors != nil && !d.has("r"):
		d.printf("Common subdirectories: %s and %s\n", a.name, b.name)
	case slices.Contains(ancestors, cmp.Or(a.Ino, b.Ino)):
		return problem("%s: recursive directory loop", a.name)
	default:
		return d.compareDirs(a, b, append(ancestors, cmp.Or(a.Ino, b.Ino)))
	}
	return nil
}

func (d *differ) compareDirs(a, b *node, ancestors []uint64) error {
	holders := map[string][]*node{}
	for _, dir := range []*node{a, b} {
		if dir.Path == "" {
			continue
		}
		entries, err := d.children(dir)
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
		case d.excluded.match(name) || d.stopped():
		case len(holders[name]) == 1 && !d.has("N"):
			d.differs()
			d.printf("Only in %s: %s\n", holders[name][0].name, name)
		default:
			d.report(d.compare(join(a.name, name), join(b.name, name), ancestors))
		}
	}
	return nil
}

func (d *differ) compareFiles(a, b *node, inDir bool) error {
	labels := append(d.values("label"), "", "")
	names := [2]string{cmp.Or(labels[0], a.name), cmp.Or(labels[1], b.name)}
	same, err := d.showChanges(a, b, names, func() {
		if inDir {
			d.printf("diff %s%s %s\n", d.typedOptions(), quoteC(names[0]), quoteC(names[1]))
		}
		if d.has("u", "U") {
			stamp := func(n *node) string { return quoteC(n.name) + "\t" + formatTime(time.Unix(0, n.Mtime), fullTime) }
			d.printf("--- %s\n+++ %s\n", cmp.Or(labels[0], stamp(a)), cmp.Or(labels[1], stamp(b)))
		}
	})
	switch {
	case err != nil:
		return err
	case same && d.has("s"):
		d.printf("Files %s and %s are identical\n", names[0], names[1])
	case !same && d.has("q"):
		d.printf("Files %s and %s differ\n", names[0], names[1])
	}
	if !same {
		d.differs()
	}
	return nil
}

// showChanges prints the differences, if there are any and -q was not given, after calling heading.
func (d *differ) showChanges(a, b *node, names [2]string, heading func()) (same bool, err error) {
	exact := !d.has("b", "B", "i", "w", "Z", "strip-trailing-cr")
	if a.Ino != 0 && b.Ino != 0 { // files of the tree, which can be read twice, and so at any size
		same, err = d.identical(a, b)
		if same || err != nil || exact && d.has("q") {
			return same, err
		}
	}
	var texts [2][]byte
	for i, n := range []*node{a, b} {
		if n.Path != "" && err == nil {
			texts[i], err = d.readAll(n.name, unified.MaxBytes)
		}
	}
	same = bytes.Equal(texts[0], texts[1]) || a.Path == b.Path
	if same || err != nil {
		return same, err
	}
	if !d.has("a") && (unified.IsBinary(texts[0]) || unified.IsBinary(texts[1])) {
		if !d.has("q") {
			d.printf("Binary files %s and %s differ\n", names[0], names[1])
		}
		return false, nil
	}
	count := bytes.Count(texts[0], []byte{'\n'}) + bytes.Count(texts[1], []byte{'\n'})
	if count > maxLines {
		return false, errTooManyLines
	}
	d.Reserve(len(texts[0]) + len(texts[1]) + count*lineOverhead)
	if d.stopped() {
		return false, d.ctx.Err()
	}
	before, after := d.lines(texts[0]), d.lines(texts[1])
	hunks, err := d.hunks(before, after)
	if len(hunks) == 0 || d.has("q") {
		return len(hunks) == 0, err
	}
	heading()
	for _, hunk := range hunks {
		if d.has("u", "U") {
			unified.WriteHunk(d.out, before, after, hunk, d.context)
		} else {
			d.printNormal(before, after, hunk[0])
		}
	}
	return false, nil
}

func (d *differ) identical(a, b *node) (same bool, err error) {
	same = a.Size() == b.Size()
	if !same || a.Ino == b.Ino || a.Content == b.Content {
		return same, nil
	}
	err = d.withInputs(a.name, b.name, func(x, y *input) error {
		shorter, err := compareStreams(x, y, math.MaxInt64, func(int64, int64, byte, byte) bool {
			same = false
			return false
		})
		same = same && shorter == nil
		return err
	})
	return same, err
}

var plainWord = regexp.MustCompile(`^[-\w+,./:@%]+$`)

// typedOptions repeats the options as the user wrote them, each followed by a space.
func (d *differ) typedOptions() (text string) {
	words := slices.Clone(d.Args[1:])
	for _, operand := range d.operands {
		i := slices.Index(words, operand)
		words = slices.Delete(words, max(i, 0), i+1)
	}
	for _, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		text += word + " "
	}
	return text
}

// quoteC puts a name in C's quotes if patch could misread it.
func quoteC(name string) string {
	if escaped := escapeC(name, `\"`); escaped != name || strings.Contains(name, " ") {
		return `"` + escaped + `"`
	}
	return name
}
