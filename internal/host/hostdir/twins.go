package hostdir

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Twins are names that differ only in case or in how their accents are encoded. Some hosts take
// them for one.

func twinKey(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return strings.ToLower(name)
	}
	return norm.NFD.String(cases.Fold().String(name))
}

func errTwins(name, other string) error {
	return fmt.Errorf("the host cannot tell the name from another in its directory (%q and %q): %w", name, other, fs.ErrExist)
}

// ExplainTaken says so if err is about a name that is taken only because the host cannot tell it from another.
func (d *Dir) ExplainTaken(name string, err error) error {
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	names, listErr := d.Names()
	if listErr != nil || slices.Contains(names, name) {
		return err
	}
	key := twinKey(name)
	for _, other := range names {
		if twinKey(other) == key {
			return errTwins(name, other)
		}
	}
	return fmt.Errorf("the host cannot tell the name from another in its directory: %w", err)
}

// twinsOf maps each path that has a twin before it in its directory to that twin's name.
func twinsOf(paths []string) map[string]string {
	seen, twins := make(map[[2]string]string, len(paths)), make(map[string]string)
	for _, path := range paths {
		dir, name := Split(path)
		key := [2]string{dir, twinKey(name)}
		if other, taken := seen[key]; taken {
			twins[path] = other
		}
		seen[key] = name
	}
	return twins
}

// checkApart fails if the host takes two names in d for one. It tries them in a directory of its
// own, so that nothing is replaced to find out.
func (d *Dir) checkApart(name, other string) error {
	temp := tempName()
	probe, err := d.Private(temp) // which folds names as d does
	if err != nil {
		return err
	}
	defer func() { _ = d.Rmdir(temp) }()
	defer probe.Close()
	if err := probe.Mkdir(other, OwnerAll); err != nil {
		return err
	}
	defer func() { _ = probe.Rmdir(other) }()
	if _, err := probe.Lstat(name); err == nil {
		return d.fail("export", name, errTwins(other, name))
	}
	return nil
}
