package gitguard

import (
	"slices"
	"strings"
)

// passiveNames lists, by section, the variables that name no command and no further configuration.
// Git gains variables that run something in most releases, so whatever is not listed counts as one.
// "*" is every variable of the section.
var passiveNames = map[string]string{
	"advice": "*", "author": "*", "color": "*", "color.*": "*", "column": "*", "committer": "*", "feature": "*", "i18n": "*",
	"blame":  "ignorerevsfile",
	"branch": "autosetupmerge autosetuprebase sort",
	"branch.*": "description merge rebase gh-merge-base github-pr-base-branch github-pr-owner-number vscode-merge-base " +
		"gk-last-accessed gk-last-modified gk-merge-base",
	"checkout": "defaultremote workers",
	"commit":   "cleanup gpgsign verbose",
	"core": "abbrev autocrlf bare checkstat commentchar commitgraph compression eol excludesfile filemode fscache hidedotfiles " +
		"ignorecase logallrefupdates longpaths multipackindex precomposeunicode preloadindex quotepath repositoryformatversion " +
		"safecrlf sparsecheckout sparsecheckoutcone splitindex symlinks trustctime untrackedcache whitespace",
	"credential":   "usehttppath username",
	"credential.*": "usehttppath username",
	"diff":         "algorithm colormoved context ignoresubmodules mnemonicprefix noprefix renamelimit renames submodule",
	"extensions":   "objectformat preciousobjects refstorage relativeworktrees worktreeconfig",
	"fetch":        "fsckobjects parallel prune prunetags recursesubmodules writecommitgraph",
	"gc":           "auto autodetach autopacklimit pruneexpire reflogexpire reflogexpireunreachable",
	"gpg":          "format",
	"gui":          "encoding geometry wmstate",
	"http":         "postbuffer version",
	"http.*":       "extraheader",
	"index":        "skiphash sparse threads version",
	"init":         "defaultbranch",
	"lfs":          "repositoryformatversion",
	"lfs.*":        "access locksverify",
	"log":          "abbrevcommit date decorate excludedecoration follow",
	"maintenance":  "auto strategy",
	"merge":        "autostash conflictstyle ff log renamelimit",
	"pack":         "depth threads window windowmemory",
	"protocol":     "version",
	"pull":         "ff rebase",
	"push":         "autosetupremote default followtags recursesubmodules",
	"rebase":       "autosquash autostash updaterefs",
	"receive":      "denydeletes denynonfastforwards",
	"remote.*":     "fetch followremotehead gh-resolved mirror partialclonefilter promisor prune prunetags push skipdefaultupdate tagopt",
	"rerere":       "autoupdate enabled",
	"status":       "branch short showuntrackedfiles submodulesummary",
	"submodule":    "active fetchjobs recurse",
	"submodule.*":  "active branch fetchrecursesubmodules ignore shallow",
	"tag":          "gpgsign sort",
	"user":         "email name signingkey useconfigonly",
}

// passive reports whether a setting is known to run nothing.
func (s setting) passive() bool {
	key := s.key()
	switch key {
	case "remote.*.url", "remote.*.pushurl", "submodule.*.url", "branch.*.remote", "branch.*.pushremote",
		"remote.pushdefault", "extensions.partialclone":
		return builtInTransport(s.value)
	case "submodule.*.update":
		return slices.Contains([]string{"checkout", "merge", "rebase", "none"}, s.value)
	case "core.fsmonitor":
		return s.value == "true" || s.value == "false"
	case "core.hookspath":
		return s.value == "/dev/null"
	}
	// A remote may be named by its URL.
	if s.section == "remote" && !builtInTransport(s.subsection) {
		return false
	}
	names := passiveNames[strings.TrimSuffix(key, "."+s.name)]
	return names == "*" || slices.Contains(strings.Fields(names), s.name)
}

// builtInTransport reports whether git reaches a remote's name, path or URL without a helper that the URL chooses.
func builtInTransport(url string) bool {
	scheme, _, hasScheme := strings.Cut(url, "://")
	if hasScheme {
		return slices.Contains([]string{"file", "git", "git+ssh", "http", "https", "ssh"}, scheme)
	}
	return !strings.Contains(url, "::") && !strings.HasPrefix(url, "-")
}
