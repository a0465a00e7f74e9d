package find

import (
	"cmp"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

const day = 24 * time.Hour

// plain returns the predicate with this name that takes no argument, or nil.
func (f *finder) plain(name string) predicate {
	action := func(do func(*tool.Node)) predicate {
		return func(n *tool.Node) bool {
			do(n)
			return true
		}
	}
	f.acts = f.acts || name == "-print" || name == "-print0" || name == "-ls" || name == "-delete"
	f.depthFirst = f.depthFirst || name == "-depth" || name == "-delete"
	switch name {
	case "-true", "-depth", "-xdev", "-mount", "-noleaf", "-readable": // there is one device, and a walk sees only what it may read
		return always
	case "-false", "-nouser", "-nogroup":
		return func(*tool.Node) bool { return false }
	case "-empty":
		return func(n *tool.Node) bool {
			if n.Mode.IsDir() {
				entries, err := f.Children(n)
				return err == nil && len(entries) == 0
			}
			return n.Mode.IsRegular() && n.Size() == 0
		}
	case "-executable":
		return func(n *tool.Node) bool {
			target, err := f.FS.Lookup(n.Path)
			return err == nil && target.Mode&0o111 != 0
		}
	case "-writable":
		return func(n *tool.Node) bool { return f.FS.Writable(n.Path) }
	case "-print":
		return action(func(n *tool.Node) { f.Print(n.Name + "\n") })
	case "-print0":
		return action(func(n *tool.Node) { f.Print(n.Name + "\x00") })
	case "-ls":
		return action(f.list)
	case "-follow":
		f.Follow = tool.FollowAll
		return always
	case "-daystart":
		f.now = f.now.UTC().Truncate(day).Add(day)
		return always
	case "-prune":
		f.prunes = true
		return action(func(*tool.Node) { f.pruned = true })
	case "-quit":
		return action(func(*tool.Node) { f.Quit = true })
	case "-delete":
		return func(n *tool.Node) bool {
			if path.Base(n.Name) == "." {
				return true
			}
			err := f.Remove(n)
			f.Report(tool.While(err, "cannot delete %s", n.Name))
			return err == nil
		}
	}
	return nil
}

// withArgument returns the function that builds the predicate with this name, or nil.
func (f *finder) withArgument(name string) func(arg string) (predicate, error) {
	mtime, ctime := func(n *tool.Node) int64 { return n.Mtime }, func(n *tool.Node) int64 { return n.Ctime }
	fold := strings.HasPrefix(name, "-i")
	switch name {
	case "-maxdepth":
		return setDepth(&f.maxDepth)
	case "-mindepth":
		return setDepth(&f.minDepth)
	case "-name", "-iname":
		return f.globTest(fold, func(n *tool.Node) (string, bool) { return path.Base(n.Name), true })
	case "-path", "-ipath", "-wholename", "-iwholename":
		return f.globTest(fold, func(n *tool.Node) (string, bool) { return n.Name, true })
	case "-lname", "-ilname":
		return f.globTest(fold, func(n *tool.Node) (string, bool) { return n.Target, n.IsSymlink() })
	case "-regex", "-iregex":
		return func(arg string) (predicate, error) { return f.regexTest(arg, fold) }
	case "-regextype":
		return f.setSyntax
	case "-type":
		return typeTest
	case "-xtype":
		return f.targetTypeTest
	case "-size":
		return sizeTest
	case "-perm":
		return permTest
	case "-links":
		return numberTest(func(n *tool.Node) int64 { return int64(n.Links) })
	case "-inum":
		return numberTest(func(n *tool.Node) int64 { return int64(n.Ino) })
	case "-mtime", "-atime":
		return f.ageTest(mtime, day, 1)
	case "-mmin", "-amin":
		return f.ageTest(mtime, time.Minute, 0)
	case "-ctime":
		return f.ageTest(ctime, day, 1)
	case "-cmin":
		return f.ageTest(ctime, time.Minute, 0)
	case "-user", "-group":
		return ownerTest
	case "-uid", "-gid":
		return numberTest(func(*tool.Node) int64 { return 0 })
	case "-cnewer":
		return f.fileTest(func(n, other *tool.Node) bool { return n.Ctime > other.Mtime })
	case "-newer", "-anewer", "-newermm":
		return f.fileTest(func(n, other *tool.Node) bool { return n.Mtime > other.Mtime })
	case "-samefile":
		return f.fileTest(func(n, other *tool.Node) bool { return n.Ino == other.Ino })
	case "-newermt", "-newerat":
		return dateTest(mtime)
	case "-newerct":
		return dateTest(ctime)
	case "-printf":
		return f.printfAction
	}
	return nil
}

func dateTest(stamp func(*tool.Node) int64) func(string) (predicate, error) {
	return func(arg string) (predicate, error) {
		when, err := tool.ParseDate(arg, time.Now().UTC())
		return func(n *tool.Node) bool { return time.Unix(0, stamp(n)).After(when) }, err
	}
}

func ownerTest(arg string) (predicate, error) {
	if arg != tool.OwnerName && tool.LeadingDigits(arg) != arg {
		return nil, tool.Problem("%s is not a known name", arg)
	}
	return func(*tool.Node) bool { return arg == tool.OwnerName || arg == tool.OwnerID }, nil
}

func setDepth(depth *int) func(string) (predicate, error) {
	return func(arg string) (_ predicate, err error) {
		*depth, err = tool.ParseCount(arg)
		return always, err
	}
}

func (f *finder) globTest(fold bool, subject func(*tool.Node) (string, bool)) func(string) (predicate, error) {
	return func(arg string) (predicate, error) {
		match, err := f.Glob(arg, fold)
		return func(n *tool.Node) bool {
			text, ok := subject(n)
			return ok && match(text)
		}, err
	}
}

func (f *finder) setSyntax(name string) (predicate, error) {
	switch strings.TrimPrefix(name, "posix-") {
	case "extended", "egrep", "awk":
		f.syntax = posixre.Extended
	case "basic", "grep", "sed", "ed":
		f.syntax = posixre.Basic
	case "emacs", "findutils-default":
		f.syntax = posixre.Emacs
	default:
		return nil, tool.Problem("unsupported type %s", name)
	}
	return always, nil
}

func (f *finder) regexTest(pattern string, fold bool) (predicate, error) {
	re, err := f.Regexp(posixre.Options{Syntax: f.syntax, IgnoreCase: fold, Whole: true}, pattern)
	return func(n *tool.Node) bool {
		matches, err := re.Match(f.Ctx, []byte(n.Name))
		f.Report(tool.About(n.Name, err))
		return matches
	}, err
}

func typeTest(arg string) (predicate, error) {
	letters := strings.Split(arg, ",")
	for _, letter := range letters {
		if len(letter) != 1 || !strings.Contains("bcdflps", letter) {
			return nil, tool.Problem("unknown type %s", letter)
		}
	}
	return func(n *tool.Node) bool { return slices.Contains(letters, tool.KindOf(n.Mode).Find) }, nil
}

func (f *finder) targetTypeTest(arg string) (predicate, error) {
	test, err := typeTest(arg)
	return func(n *tool.Node) bool {
		other, err := f.FollowIfPossible(n.Name, f.Follow != tool.FollowAll)
		return err == nil && test(other)
	}, err
}

var comparison = lazy.Regexp(`^([-+]?)(\d+(?:\.\d*)?|\.\d+)$`)

// parseComparison reads N, +N or -N. want is the result of comparing a value that fits with N.
func parseComparison(arg string) (n float64, want int, err error) {
	m := comparison().FindStringSubmatch(arg)
	if m == nil {
		return 0, 0, tool.Problem("invalid number %s", arg)
	}
	n, _ = strconv.ParseFloat(m[2], 64) // out of range is infinite
	return n, map[string]int{"+": 1, "-": -1}[m[1]], nil
}

func numberTest(value func(*tool.Node) int64) func(string) (predicate, error) {
	return func(arg string) (predicate, error) {
		limit, want, err := parseComparison(arg)
		if strings.Contains(arg, ".") {
			err = tool.Problem("invalid number %s", arg)
		}
		return func(n *tool.Node) bool { return cmp.Compare(float64(value(n)), limit) == want }, err
	}
}

func sizeTest(arg string) (predicate, error) {
	number := strings.TrimRight(arg, "bcwkMG")
	unit := map[string]int64{"": 512, "b": 512, "c": 1, "w": 2, "k": 1 << 10, "M": 1 << 20, "G": 1 << 30}[arg[len(number):]]
	if unit == 0 {
		return nil, tool.Problem("invalid size %s", arg)
	}
	return numberTest(func(n *tool.Node) int64 { return tool.DivideUp(n.Size(), unit) })(number)
}

// ageTest compares an age with N. An age equals N from N-1+shift units to N+shift.
func (f *finder) ageTest(stamp func(*tool.Node) int64, unit time.Duration, shift float64) func(string) (predicate, error) {
	return func(arg string) (predicate, error) {
		limit, want, err := parseComparison(arg)
		now := f.now // a later -daystart does not count
		return func(n *tool.Node) bool {
			switch age := float64(now.UnixNano()-stamp(n)) / float64(unit); want {
			case -1:
				return age < limit
			case 1:
				return age > limit+shift
			default:
				return math.Floor(age-limit) == shift-1
			}
		}, err
	}
}

func (f *finder) fileTest(test func(n, other *tool.Node) bool) func(string) (predicate, error) {
	return func(arg string) (predicate, error) {
		other, err := f.Stat(arg, f.Follow == tool.FollowAll || f.Follow == tool.FollowOperands)
		return func(n *tool.Node) bool { return test(n, other) }, tool.About(arg, err)
	}
}

func permTest(arg string) (predicate, error) {
	text, all := strings.CutPrefix(arg, "-")
	text, some := strings.CutPrefix(text, "/")
	change, err := tool.ParseMode(text)
	return func(n *tool.Node) bool {
		have, want := posix.ModeBits(n.Mode), posix.ModeBits(change.Apply(n.Mode&fs.ModeDir, 0))
		return have == want || all && have&want == want || some && (want == 0 || have&want != 0)
	}, err
}
