package gitguard

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxIncludeDepth is git's.
const maxIncludeDepth = 10

func inConfigHome(name string) string {
	return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config") + "/" + name
}

// userConfigs are the files that git reads before those of a repository.
func userConfigs() []string {
	var files []string
	if skip, _ := strconv.ParseBool(os.Getenv("GIT_CONFIG_NOSYSTEM")); !skip {
		files = append(files, cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	}
	if global := os.Getenv("GIT_CONFIG_GLOBAL"); global != "" {
		return append(files, global)
	}
	return append(files, inConfigHome("git/config"), "~/.gitconfig")
}

// settingsInForce returns the settings that git would read in a checkout now, the weakest first.
// A [Guard] instead reads all that may come to hold.
func settingsInForce(gitDir, checkout string) (settings []setting) {
	var read func(file string, depth int)
	read = func(file string, depth int) {
		dir, _ := filepath.Split(file)
		found, _ := parseConfig(readStart(file, maxFile)) // git refuses to work past an error
		for _, s := range found {
			settings = append(settings, s)
			includes := s.key() == "include.path" || s.key() == "includeif.*.path" && holds(s.subsection, dir, gitDir)
			if includes && depth < maxIncludeDepth {
				read(join(dir, s.value), depth+1)
			}
		}
	}
	for _, file := range append(userConfigs(), join(commonDirOf(gitDir), "config"), join(gitDir, "config.worktree")) {
		read(join(checkout, file), 0)
	}
	return settings
}

// holds evaluates the condition of an includeIf that stands in a file of dir.
func holds(condition, dir, gitDir string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**/*"
	}
	switch kind {
	case "gitdir", "gitdir/i":
		return matchesGitDir(pattern, dir, gitDir, kind == "gitdir/i")
	case "onbranch":
		branch, onBranch := strings.CutPrefix(readLine(join(gitDir, "HEAD")), "ref: refs/heads/")
		return onBranch && doublestar.MatchUnvalidated(pattern, branch)
	case "hasconfig":
		pattern, ofRemote := strings.CutPrefix(pattern, "remote.*.url:")
		settings, _ := parseConfig(readStart(join(commonDirOf(gitDir), "config"), maxFile))
		return ofRemote && slices.ContainsFunc(settings, func(s setting) bool {
			return s.key() == "remote.*.url" && doublestar.MatchUnvalidated(pattern, s.value)
		})
	}
	return false
}

func matchesGitDir(pattern, dir, gitDir string, ignoreCase bool) bool {
	switch {
	case strings.HasPrefix(pattern, "~/"), strings.HasPrefix(pattern, "./"):
		pattern = filepath.Clean(join(dir, pattern))
	case !filepath.IsAbs(pattern):
		pattern = "**/" + pattern
	}
	// Git also tries the path by which it was reached, which may have the symlinks that the pattern has.
	base, rest := doublestar.SplitPattern(filepath.ToSlash(pattern))
	if real, err := filepath.EvalSymlinks(base); err == nil && filepath.IsAbs(base) {
		pattern = filepath.Join(real, rest)
	}
	gitDir, err := filepath.EvalSymlinks(gitDir)
	if ignoreCase {
		pattern, gitDir = strings.ToLower(pattern), strings.ToLower(gitDir)
	}
	return err == nil && doublestar.MatchUnvalidated(filepath.ToSlash(pattern), filepath.ToSlash(gitDir))
}
