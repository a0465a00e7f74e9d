package gitguard

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

// No expression is compiled at package level, or the npm package's engine would link package regexp.

var (
	scriptExtensions = []string{".sh", ".bash", ".zsh", ".py", ".pl", ".rb", ".js", ".cjs", ".mjs", ".ts", ".ps1", ".cmd", ".bat"}
	interpreters     = []string{".", "source", "sh", "bash", "dash", "zsh", "python", "python3", "node", "perl", "ruby", "php"}
	// commandPrefixes are words that a command follows.
	commandPrefixes = []string{"if", "then", "elif", "else", "while", "until", "do", "{", "exec", "env", "command", "time"}
)

// protectScripts protects the programs that a shell command names by path, from any of dirs.
func (g *Guard) protectScripts(command string, dirs ...string) {
	if strings.Contains(command, "\x00") { // a compiled hook
		return
	}
	commentOrVariable := regexp.MustCompile(`(?m)^\s*#.*$|\$\{?\w+`)
	pathWord := regexp.MustCompile(`[\pL\pN_./~@+-]+`)
	command = commentOrVariable.ReplaceAllString(command, " ")
	programs, scripts := whatRuns(command)
	for _, word := range slices.Concat(pathWord.FindAllString(command, -1), programs, scripts) {
		extension := path.Ext(word)
		isScript := slices.Contains(scripts, word) || slices.Contains(scriptExtensions, extension) ||
			extension == "" && strings.HasPrefix(word, "./")
		if !isScript && !strings.Contains(word, "/") {
			continue
		}
		for _, dir := range dirs {
			// A word that starts with a slash may have followed a variable.
			for _, name := range []string{join(dir, word), dir + "/" + word} {
				info, err := os.Stat(name)
				couldBeMade := err != nil && (isScript || slices.Contains(programs, word))
				couldBeRun := err == nil && info.Mode().IsRegular() && (isScript || info.Mode()&0o100 != 0)
				if couldBeMade || couldBeRun {
					g.protect(g.files, name)
				}
			}
		}
	}
}

// whatRuns returns the first word of each simple command, and the file that each interpreter is given.
func whatRuns(command string) (programs, scripts []string) {
	const (
		separators = "\n!;&|(`"
		quoted     = `"[^"\n]*"|'[^'\n]*'|\\(?s:.)`
	)
	wordOrSeparator := regexp.MustCompile(`(?:` + quoted + `|[^\s"')` + separators + `])+|[` + separators + `]`)
	unquoting := strings.NewReplacer(`"`, "", `'`, "", `\`, "")
	next := &programs // where the next word belongs; nil for an argument
	for _, token := range wordOrSeparator.FindAllString(command, -1) {
		word := strings.TrimSpace(unquoting.Replace(token))
		switch {
		case strings.Contains(separators, token):
			next = &programs
		case next == nil || word == "" || word[0] == '-' || strings.Contains(word, "=") || slices.Contains(commandPrefixes, word):
		case next == &programs && slices.Contains(interpreters, path.Base(word)):
			programs = append(programs, word)
			next = &scripts
		default:
			*next = append(*next, word)
			next = nil
		}
	}
	return programs, scripts
}
