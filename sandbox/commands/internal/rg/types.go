package rg

import (
	"maps"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// knownTypes gives the names of the files of each type, as shell patterns.
var knownTypes = map[string]string{
	"asm":           "*.S *.asm *.s",
	"c":             "*.[chH] *.[chH].in *.cats",
	"cmake":         "*.cmake CMakeLists.txt",
	"config":        "*.cfg *.conf *.config *.ini",
	"cpp":           "*.[ChH] *.[ChH].in *.[ch]pp *.[ch]pp.in *.[ch]xx *.[ch]xx.in *.cc *.cc.in *.hh *.hh.in *.inl",
	"cs":            "*.cs",
	"css":           "*.css *.scss",
	"csv":           "*.csv",
	"dart":          "*.dart",
	"diff":          "*.diff *.patch",
	"docker":        "*Dockerfile*",
	"dockercompose": "docker-compose.*.yml docker-compose.yml",
	"elixir":        "*.eex *.ex *.exs *.heex *.leex *.livemd",
	"go":            "*.go",
	"gradle":        "*.gradle *.gradle.kts gradle-wrapper.* gradle.properties gradlew gradlew.bat",
	"graphql":       "*.graphql *.graphqls",
	"h":             "*.h *.hh *.hpp",
	"haskell":       "*.c2hs *.cpphs *.hs *.hsc *.lhs",
	"html":          "*.ejs *.htm *.html",
	"java":          "*.java *.jsp *.jspx *.properties",
	"js":            "*.cjs *.js *.jsx *.mjs *.vue",
	"json":          "*.json *.sarif composer.lock",
	"jsonl":         "*.jsonl",
	"jupyter":       "*.ipynb *.jpynb",
	"kotlin":        "*.kt *.kts",
	"less":          "*.less",
	"lock":          "*.lock package-lock.json",
	"log":           "*.log",
	"lua":           "*.lua",
	"make":          "*.mak *.mk Makefile.* [Gg][Nn][Uu]makefile [Mm]akefile [Mm]akefile.am [Mm]akefile.in",
	"md":            "*.markdown *.md *.mdown *.mdwn *.mdx *.mkd *.mkdn",
	"nix":           "*.nix",
	"objc":          "*.h *.m",
	"perl":          "*.PL *.perl *.pl *.plh *.plx *.pm *.t",
	"php":           "*.php *.php3 *.php4 *.php5 *.php7 *.php8 *.pht *.phtml",
	"protobuf":      "*.proto",
	"ps":            "*.cdxml *.ps1 *.ps1xml *.psd1 *.psm1",
	"py":            "*.py *.pyi",
	"r":             "*.R *.Rmd *.Rnw *.r *.rmd *.rnw",
	"readme":        "*README README*",
	"rst":           "*.rst",
	"ruby":          "*.gemspec *.rake *.rb *.rbw .irbrc Gemfile Rakefile config.ru",
	"rust":          "*.rs",
	"sass":          "*.sass *.scss",
	"scala":         "*.sbt *.scala",
	"sh":            "*.bash *.bashrc *.csh *.env *.ksh *.sh *.tcsh *.zsh .*shrc .bash_* .profile .zlogin .zprofile .zshenv",
	"sql":           "*.psql *.sql",
	"svelte":        "*.svelte *.svelte.ts",
	"svg":           "*.svg",
	"swift":         "*.swift",
	"tex":           "*.bib *.cls *.dtx *.ins *.ltx *.sty *.tex",
	"tf":            "*.terraform.lock.hcl *.terraformrc *.tf *.tf.json *.tfrc *.tfvars *.tfvars.json terraform.rc",
	"toml":          "*.toml Cargo.lock",
	"ts":            "*.cts *.mts *.ts *.tsx",
	"txt":           "*.txt",
	"vue":           "*.vue",
	"xml":           "*.dtd *.rng *.sch *.xhtml *.xjb *.xml *.xml.dist *.xsd *.xsl *.xslt",
	"yaml":          "*.yaml *.yml",
	"zig":           "*.zig",
}

var typeAliases = map[string]string{"csharp": "cs", "markdown": "md", "python": "py", "typescript": "ts"}

// fileTypes returns the known types and those of --type-add.
func fileTypes(c *tool.Call) (map[string][]string, error) {
	types := map[string][]string{}
	for name, patterns := range knownTypes {
		types[name] = strings.Fields(patterns)
	}
	for alias, name := range typeAliases {
		types[alias] = slices.Clone(types[name])
	}
	for _, definition := range c.Values("type-add") {
		name, pattern, ok := strings.Cut(definition, ":")
		if !ok || name == "" || pattern == "" {
			return nil, tool.Problem("invalid type definition %s; write NAME:GLOB", definition)
		}
		list, includes := strings.CutPrefix(pattern, "include:")
		if !includes {
			types[name] = append(types[name], pattern)
			continue
		}
		for other := range strings.SplitSeq(list, ",") {
			if types[other] == nil {
				return nil, unknownType(other)
			}
			types[name] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(types[name], types[other]))))
		}
	}
	return types, nil
}

func unknownType(name string) error {
	return tool.Problem("unrecognized file type %s; --type-list shows the others", name)
}

func printTypes(c *tool.Call) error {
	types, err := fileTypes(c)
	for _, name := range slices.Sorted(maps.Keys(types)) {
		c.PrintLine(name + ": " + strings.Join(slices.Sorted(slices.Values(types[name])), ", "))
	}
	return err
}

// newTypeFilter returns -t and -T as the globs that they stand for.
func newTypeFilter(c *tool.Call) (g globs, err error) {
	if !c.Has("t", "T", "type-add") {
		return g, nil
	}
	types, err := fileTypes(c)
	if err != nil {
		return g, err
	}
	types["all"] = slices.Concat(slices.Collect(maps.Values(types))...)
	for _, given := range c.Given {
		sign, selects := map[string]string{"t": "", "T": "!"}[given.Name]
		if selects && types[given.Value] == nil {
			return g, unknownType(given.Value)
		}
		for i := 0; selects && i < len(types[given.Value]); i++ {
			if err := g.add(sign+types[given.Value][i], false); err != nil {
				return g, err
			}
		}
	}
	return g, nil
}
