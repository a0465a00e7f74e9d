package shell

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/pattern"
)

// appendGlob appends the paths that a field matches, or else the field itself.
func (sh *shell) appendGlob(out []string, f field) []string {
	special := func(p piece) bool { return !p.quoted && strings.ContainsAny(p.text, "*?[(") }
	if sh.options[noGlob] || !slices.ContainsFunc(f, special) {
		return append(out, f.String())
	}
	wanted := f.join(pattern.Special)
	if !pattern.IsSpecial(wanted, sh.globMode()) {
		return append(out, f.String())
	}
	paths := sh.glob(wanted)
	switch {
	case len(paths) > 0:
	case sh.options[failGlob]:
		sh.discard("no match: %s", f)
	case !sh.options[nullGlob]:
		return append(out, f.String())
	}
	return append(out, paths...)
}

func (sh *shell) globMode() pattern.Mode {
	if sh.options[noCaseGlob] {
		return sh.groupMode() | pattern.FoldCase
	}
	return sh.groupMode()
}

func (sh *shell) glob(wanted string) []string {
	names := splitPattern(wanted, '/')
	paths := []string{""} // each is empty or ends in a slash, until the last name is added
	for i, name := range names {
		var next []string
		for _, dir := range paths {
			next = sh.globName(next, dir, name, i < len(names)-1)
		}
		slices.Sort(next)
		paths = slices.Compact(next)
	}
	ignored := sh.get("GLOBIGNORE")
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" || ignored != "" && sh.isIgnored(path, ignored) })
}

// splitPattern cuts a pattern at each separator that no group holds. A colon may also hide in
// brackets or behind a backslash.
func splitPattern(text string, separator byte) (parts []string) {
	start, groups, brackets := 0, 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && !strings.HasPrefix(text[i+1:], "/"):
			i++
		case c == '(' && i > 0 && strings.IndexByte("?*+@!", text[i-1]) >= 0 && strings.Contains(text[i:], ")"):
			groups++
		case c == ')' && groups > 0:
			groups--
		case c == '[' && separator == ':':
			brackets++
		case c == ']' && brackets > 0:
			brackets--
		case c == separator && groups+brackets == 0:
			parts = append(parts, text[start:i])
			start = i + 1
		}
	}
	return append(parts, text[start:])
}

// isIgnored reports whether GLOBIGNORE leaves out a path. There, only a slash matches a slash.
func (sh *shell) isIgnored(path, ignored string) bool {
	names := strings.Split(path, "/")
	if last := names[len(names)-1]; last == "." || last == ".." {
		return true
	}
	return slices.ContainsFunc(splitPattern(ignored, ':'), func(wanted string) bool {
		parts, rest := splitPattern(wanted, '/'), names
		if strings.HasSuffix(wanted, "*") && len(rest) > len(parts) { // but for a star at the end, as in bash
			rest = rest[:len(parts)]
		}
		return slices.EqualFunc(parts, rest, func(part, name string) bool { return sh.match(part, name, sh.globMode()) })
	})
}

// globName appends what one name of a pattern matches in dir. With more, a slash follows it.
func (sh *shell) globName(out []string, dir, name string, more bool) []string {
	fsys := sh.proc.FS
	add := func(path string, exists bool) {
		sh.step()
		if more {
			path += "/"
		}
		if !exists {
			_, err := fsys.Lstat(path)
			exists = err == nil
		}
		if exists {
			sh.reserve(cost(path))
			out = append(out, path)
		}
	}
	if !pattern.IsSpecial(name, sh.globMode()) {
		add(dir+pattern.Unquote(name), false)
		return out
	}
	recursive := name == "**" && sh.options[globStar]
	if recursive {
		out = append(out, dir)
	}
	p := sh.compileFor(name, sh.globMode(), host{sh}.UTF8())
	for _, dots := range []string{".", ".."} {
		if !sh.options[globSkipDots] && p.MatchHidden(dots) {
			add(dir+dots, false)
		}
	}
	var visit func(dir string)
	visit = func(dir string) {
		entries, _ := fsys.ReadDir(dir + ".") // what cannot be listed matches nothing
		for _, entry := range entries {
			if !sh.matchName(p, entry.Name()) {
				continue
			}
			if recursive && entry.IsDir() {
				visit(dir + entry.Name() + "/")
			}
			if !recursive || !more || entry.IsDir() {
				add(dir+entry.Name(), !more || entry.IsDir())
			}
		}
	}
	visit(dir)
	return out
}

func (sh *shell) matchName(p *pattern.Pattern, name string) bool {
	sh.step()
	if name[0] == '.' && !sh.options[dotGlob] {
		return p.MatchHidden(name)
	}
	return p.Match(name)
}
