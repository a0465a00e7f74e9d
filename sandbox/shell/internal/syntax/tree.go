// Package syntax parses bash's language, and prints it as bash does.
//
// The parser works on bytes, so a script need not be UTF-8. It reads a line only when it must, as a
// script's commands may read the same stream, and may change the aliases and options that hold for
// the next line. What bash parses only when it runs stays text here too: arithmetic, backquotes and
// here-documents. A tree never changes once it is returned, so subshells share it.
package syntax

// A Command is one of the types from here to [Coproc].
type Command interface{ command() }

type (
	// A List is commands that run in turn.
	List []Command

	// Simple is assignments, words and redirections.
	Simple struct {
		Line      int
		Assigns   []*Word
		Words     []*Word
		Redirects []*Redirect
	}

	// A Pipeline has several commands, or else a ! or a time.
	Pipeline struct {
		Commands                  []Command
		Negated, Timed, PosixTime bool
	}

	// AndOr is commands joined by && and ||.
	AndOr struct {
		Commands []Command
		Ands     []bool // for each operator, whether it is &&
	}

	// Background is a command before &.
	Background struct{ Command Command }

	// Redirected is a compound command with redirections.
	Redirected struct {
		Line      int
		Command   Command
		Redirects []*Redirect
	}

	// Group is { ...; }.
	Group struct{ Body List }

	// Subshell is ( ... ).
	Subshell struct{ Body List }

	// If has an elif as another If in Else.
	If struct{ Condition, Then, Else List }

	// While is also until.
	While struct {
		Until           bool
		Condition, Body List
	}

	// For is also select. With no "in", its words are "$@".
	For struct {
		Line   int
		Select bool
		Name   string
		Words  []*Word
		Body   List
	}

	// ArithmeticFor is for ((...)).
	ArithmeticFor struct {
		Line                  int
		Init, Condition, Step *Word
		Body                  List
	}

	// Case is case ... esac.
	Case struct {
		Line    int
		Word    *Word
		Clauses []Clause
	}

	// Arithmetic is ((...)).
	Arithmetic struct {
		Line       int
		Expression *Word
	}

	// Conditional is [[ ... ]].
	Conditional struct {
		Line int
		Test *Test
	}

	// A Function is the definition of one.
	Function struct {
		Line int
		Name string
		Body Command
		Size int // of its text
	}

	// Coproc is coproc NAME COMMAND.
	Coproc struct {
		Name    string
		Command Command
	}
)

func (List) command()           {}
func (*Simple) command()        {}
func (*Pipeline) command()      {}
func (*AndOr) command()         {}
func (*Background) command()    {}
func (*Redirected) command()    {}
func (*Group) command()         {}
func (*Subshell) command()      {}
func (*If) command()            {}
func (*While) command()         {}
func (*For) command()           {}
func (*ArithmeticFor) command() {}
func (*Case) command()          {}
func (*Arithmetic) command()    {}
func (*Conditional) command()   {}
func (*Function) command()      {}
func (*Coproc) command()        {}

// A Clause is one choice of a case.
type Clause struct {
	Patterns []*Word
	Body     List
	End      string // ";;", ";&" or ";;&"
}

// A Test is an expression of [[ ... ]]. The operators "&&", "||", "!" and "(" have Terms, and the
// others have one or two Words.
type Test struct {
	Op    string
	Terms []*Test
	Words []*Word
}

// A Redirect is one redirection.
type Redirect struct {
	FD       int    // as given, or the operator's default
	Variable string // of {name}>file
	Op       string
	Target   *Word // or the delimiter of a here-document
	Document string
	Literal  bool // the delimiter was quoted, so Document is not expanded
}

// A Word is what expansion works on.
type Word struct {
	Text   string // as it was typed
	Parts  []Part
	Assign *Assign // if it has that form, in a place where that counts
	braces []int   // where Text has a bare {, comma or }
}

// An Assign is name=value, name[index]+=value, name=(...) or, within those parentheses, [index]=value.
type Assign struct {
	Name    string
	Index   *Word
	Appends bool
	Value   *Word // nil for an array
	Items   []*Word
}

// A Part of a word is one of the types from here on.
type Part interface{ part() }

type (
	// Bare is text outside quotes.
	Bare string
	// Quoted is text in which nothing is special any more.
	Quoted string
	// DollarQuoted is the text of $'...', with its escapes.
	DollarQuoted string
	// DoubleQuoted is "...".
	DoubleQuoted []Part
	// Backquoted is the script in `...`.
	Backquoted string
	// CommandSubstitution is $(...).
	CommandSubstitution struct{ Body List }
	// ProcessSubstitution is <(...) or >(...).
	ProcessSubstitution struct {
		Body   List
		Output bool
	}
	// ArithmeticExpansion is $((...)).
	ArithmeticExpansion struct{ Expression *Word }

	// A Parameter is $name or ${...}.
	Parameter struct {
		Text             string
		Name             string // empty in a bad substitution
		Index            *Word
		Indirect, Length bool
		// Op is as typed, such as ":-", "##" or "@Q". It is ":" for a slice, and "*" or "@" for
		// the names with a prefix.
		Op            string
		First, Second *Word // the operands
	}
)

func (Bare) part()                 {}
func (Quoted) part()               {}
func (DollarQuoted) part()         {}
func (DoubleQuoted) part()         {}
func (Backquoted) part()           {}
func (*CommandSubstitution) part() {}
func (*ProcessSubstitution) part() {}
func (*ArithmeticExpansion) part() {}
func (*Parameter) part()           {}

// Bare returns the text of a word that has no quotes or expansions, or else "".
func (w *Word) Bare() string {
	if len(w.Parts) != 1 {
		return ""
	}
	text, _ := w.Parts[0].(Bare)
	return string(text)
}
