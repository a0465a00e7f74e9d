package shell

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// A call is a simple command with its words expanded.
type call struct {
	argv []string
	// assignments are the arguments of declare and its kin that were typed as such.
	assignments []typedAssignment
}

type typedAssignment struct {
	assignment
	position int // in argv
}

func (sh *shell) simple(c *syntax.Simple) {
	sh.substitution = 0
	call := sh.expandCall(c.Words)
	var saved []savedStream
	defer func() { sh.restoreStreams(saved) }()
	if len(call.argv) == 0 {
		sh.assignWords(c.Assigns)
		sh.status, sh.lastWord = 1, ""
		if sh.redirect(c.Redirects, &saved) {
			sh.status = sh.substitution
		}
		return
	}
	name, outer := call.argv[0], len(sh.scopes)
	special := sh.options[posixMode] && slices.Contains(specialBuiltins, name)
	if len(c.Assigns) > 0 {
		sh.pushScope(scope{command: name})
		defer sh.popScope()
		sh.assignTemporarily(c.Assigns)
	}
	sh.traceCall(call)
	undo := &saved
	if sh.isLast(c) {
		undo = nil
	}
	switch {
	case !sh.redirectOutside(outer, c.Redirects, undo):
		sh.status = 1
		if special {
			sh.leave(jumpExit, 1)
		}
	case special:
		sh.status = sh.callSpecial(call)
		for _, word := range c.Assigns {
			sh.lastingScope(word.Assign.Name)
		}
	case sh.functions[name] != nil:
		sh.callFunction(name, call.argv[1:])
	case builtins[name] != nil:
		sh.status = sh.as(name, func() int { return sh.runBuiltin(call) })
	default:
		sh.status = sh.callProgram(call.argv, sh.isLast(c))
	}
	sh.lastWord = call.argv[len(call.argv)-1]
}

func (sh *shell) expandCall(words []*syntax.Word) call {
	if len(words) == 0 || !slices.Contains(declarations, words[0].Bare()) && words[0].Bare() != "alias" {
		return call{argv: sh.fields(words...)}
	}
	c := call{argv: make([]string, 0, len(words))}
	associative := false
	for _, word := range words {
		if word.Assign == nil || word.Assign.Value != nil && word.HasBraces() {
			c.argv = append(c.argv, sh.fields(word)...)
			associative = associative || strings.HasPrefix(word.Text, "-") && strings.Contains(word.Text, "A")
			continue
		}
		a := sh.expandAssignment(word.Assign, associative)
		c.assignments = append(c.assignments, typedAssignment{a, len(c.argv)})
		c.argv = append(c.argv, a.word())
	}
	return c
}

func (sh *shell) traceCall(c call) {
	for _, a := range c.assignments {
		if a.isArray {
			sh.trace(func() string { return a.target() + "(" + a.items(quote.Single) + ")" })
		}
	}
	sh.trace(func() string { return strings.Join(mapped(c.argv, sh.traced), " ") })
}

func (sh *shell) assignWords(words []*syntax.Word) {
	for _, word := range words {
		sh.assign(sh.tracedAssignment(word))
	}
}

func (sh *shell) tracedAssignment(word *syntax.Word) assignment {
	a := sh.expandAssignment(word.Assign, false)
	if a.isArray {
		sh.trace(func() string { return word.Text })
	} else {
		sh.traceAssignment(a)
	}
	return a
}

func (sh *shell) traceAssignment(a assignment) {
	sh.trace(func() string {
		if a.value == "" {
			return a.target()
		}
		return a.target() + sh.traced(a.value)
	})
}

// assignTemporarily puts the assignments in front of a command in the innermost scope.
func (sh *shell) assignTemporarily(words []*syntax.Word) {
	for _, word := range words {
		a := sh.tracedAssignment(word)
		if a.isArray {
			a.value = "(" + a.items(func(text string) string { return text }) + ")"
		}
		sh.attempt(func() {
			if a.subscripted {
				sh.abort("`%s': not a valid identifier", a.reference)
			}
			r, _ := sh.follow(a.reference)
			if a.appends {
				a.value = sh.get(r.name) + a.value
			}
			sh.declareIn(len(sh.scopes)-1, r.name).attrs |= exported
			sh.set(r.name, a.value)
		})
	}
}

// redirectOutside is redirect with only the first scopes in sight.
func (sh *shell) redirectOutside(scopes int, redirects []*syntax.Redirect, saved *[]savedStream) bool {
	if len(redirects) == 0 {
		return true
	}
	all := sh.scopes
	sh.scopes = slices.Clip(all[:scopes])
	defer func() { sh.scopes = all }()
	return sh.redirect(redirects, saved)
}

func (sh *shell) runBuiltin(c call) int {
	if slices.Contains(declarations, c.argv[0]) {
		return sh.declareCall(c)
	}
	return builtins[c.argv[0]](sh, c.argv[1:])
}

func (sh *shell) callBuiltin(name string, args []string) int {
	return sh.as(name, func() int { return builtins[name](sh, args) })
}

// specialBuiltins are those that POSIX treats apart.
var specialBuiltins = strings.Fields(": . source break continue eval exec exit export readonly return set shift times trap unset")

// callSpecial runs one of those under set -o posix, where its errors end the script.
func (sh *shell) callSpecial(c call) (status int) {
	defer func(outer string) { sh.builtin = outer }(sh.builtin)
	sh.builtin = c.argv[0]
	ok := sh.attempt(func() { status = sh.runBuiltin(c) })
	if ok {
		return status
	}
	if !sh.options[interactive] && sh.tested == 0 {
		sh.leave(jumpExit, sh.status)
	}
	return sh.status
}

// as runs body with builtin as the name in its messages. An error inside a builtin only fails it.
func (sh *shell) as(builtin string, body func() int) (status int) {
	defer func(outer string) { sh.builtin = outer }(sh.builtin)
	sh.builtin = builtin
	ok := sh.attempt(func() { status = body() })
	if !ok {
		return sh.status
	}
	return status
}
