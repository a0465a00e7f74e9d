package shell

import (
	"slices"
	"strings"
)

// appendGlob appends the paths that a field matches, or else the field itself.
func (sh *shell) appendGlob(out []string, f field) []string {
	special := func(p piece) bool { return !p.quoted && strings.ContainsAny(p.text, "*?[(") }
	if sh.options&noGlob != 0 || !slices.ContainsFunc(f, special) || !sh.isGlob(f.join(quotePattern)) {
		return append(out, f.String())
	}
	paths := sh.glob(f.join(quotePattern))
	switch {
	case len(paths) > 0:
	case sh.options&failGlob != 0:
		sh.discard("no match: %s", f)
	case sh.options&nullGlob == 0:
		return append(out, f.String())
	}
	return append(out, paths...)
}

func (sh *shell) glob(pat string) []string {
	paths := []string{""} // each is empty or ends in a slash, until the last name is added
	for more := true; more && len(paths) > 0; {
		var name string
		name, pat, more = strings.Cut(pat, "/")
		var next []string
		for _, dir := range paths {
			next = sh.globName(next, dir, name, more)
		}
		paths = next
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

// globName appends what one name of a pattern matches in dir. With more, a slash follows it.
func (sh *shell) globName(out []string, dir, name string, more bool) []string {
	fsys := sh.proc.FS
	exists := func(path string) bool {
		_, err := fsys.Lstat(path)
		return err == nil
	}
	add := func(path string, known bool) {
		sh.step()
		if more {
			path += "/"
		}
		if known || exists(path) {
			sh.reserve(cost(path))
			out = append(out, path)
		}
	}
	if !sh.isGlob(name) {
		add(dir+unquotePattern(name), false)
		return out
	}
	recursive := name == "**" && sh.options&globStar != 0
	if recursive {
		out = append(out, dir)
	}
	fold := sh.options&noCaseGlob != 0
	m := sh.compileWhole(name, fold)
	var visit func(dir string)
	visit = func(dir string) {
		entries, _ := fsys.ReadDir(dir + ".") // what cannot be listed matches nothing
		for _, entry := range entries {
			hidden := entry.Name()[0] == '.' && name[0] != '.' && sh.options&dotGlob == 0
			if !hidden && sh.matchCompiled(m, entry.Name(), fold) {
				if recursive && entry.IsDir() {
					visit(dir + entry.Name() + "/")
				}
				if !recursive || !more || entry.IsDir() {
					add(dir+entry.Name(), !more || entry.IsDir())
				}
			}
		}
	}
	visit(dir)
	return out
}
