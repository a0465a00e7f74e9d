// Package awk is POSIX awk with the common extensions of gawk.
//
// A program is parsed into nodes, and those are compiled to closures over one machine. Its errors,
// and its limits, end it through package meter.
package awk

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// Utility is the command.
var Utility = tool.Utility{Run: run, Usage: "PROGRAM [FILE | NAME=VALUE]...", Ordered: true, Trouble: 2,
	Flags: "F|field-separator= v|assign= f|file= e|source= i|include= b|characters-as-bytes k|csv r|re-interval"}

// statusSyntax is the exit status for a program that does not compile.
const statusSyntax = 1

// machine is the state of a running program.
type machine struct {
	meter.Meter
	call    *tool.Call
	program *program
	csv     bool
	status  int

	source     source
	sourceLine int // of the statement that is running, or 0

	globals map[string]*cell
	specials
	frame  []cell  // the parameters of the current function
	stack  []value // the arguments of print and of builtins
	result value   // of the last return
	record record

	farJumps bool // a function says next or nextfile
	inRules  bool // and may do so now

	files
	stdin   *reader
	stdout  *stream
	streams map[streamID]*stream
	opened  int

	patterns   map[string]*pattern
	random     *rand.Rand
	seed       float64
	converting bool
	ascii      string
	cursor     cursor

	// Buffers for what runs no code of the program.
	scratch, readBuffer []byte
	pieces              []value
}

// specials are the variables that awk itself reads or sets.
type specials struct {
	argc, argind, argv, convfmt, environ, errno, fieldWidths, filename, fnr, fpat, fs *cell
	ignoreCase, nr, ofmt, ofs, ors, procinfo, rlength, rs, rstart, rt, subsep         *cell

	splitBy *cell // whichever of fs, fpat and fieldWidths was set last
}

func run(c *tool.Call) error {
	source, err := readSource(c)
	if err != nil {
		return err
	}
	c.Bytes = c.Bytes || c.Has("b")
	m := &machine{call: c, source: source, csv: c.Has("k"), stdout: &stream{reader: reader{name: "standard output"}, out: c.Out},
		globals: map[string]*cell{}, streams: map[streamID]*stream{}, patterns: map[string]*pattern{}}
	defer m.closeAll()
	defer m.abandonFile()

	var main, end func()
	err = m.Run(c, func() error {
		m.program = parse(&m.Meter, source.text())
		m.setSpecials()
		main, end = m.compile()
		return m.applyOptions()
	})
	if _, ok := errors.AsType[*syntaxError](err); ok {
		c.Trouble = statusSyntax
	}
	if err != nil {
		return m.locate(err)
	}
	for _, phase := range []func(){main, m.endEditing, end, m.endEditing} {
		err := m.Run(c, func() error {
			m.sourceLine = 0
			phase()
			return nil
		})
		if err != nil && !errors.Is(err, errExit) {
			return m.locate(err)
		}
	}
	c.Status = m.status
	return nil
}

func (m *machine) setSpecials() {
	define := func(name string, v value) *cell {
		c := m.variable(name)
		c.value = v
		return c
	}
	m.specials = specials{
		argc: define("ARGC", number(float64(len(m.call.Operands)+1))), argind: define("ARGIND", number(0)), argv: m.variable("ARGV"),
		convfmt: define("CONVFMT", text(defaultFormat)), environ: m.variable("ENVIRON"), errno: define("ERRNO", text("")),
		fieldWidths: define("FIELDWIDTHS", text("")), filename: define("FILENAME", text("")), fnr: define("FNR", number(0)),
		fpat: define("FPAT", text("[^[:space:]]+")), fs: define("FS", text(" ")), ignoreCase: m.variable("IGNORECASE"),
		nr: define("NR", number(0)), ofmt: define("OFMT", text(defaultFormat)), ofs: define("OFS", text(" ")),
		ors: define("ORS", text("\n")), procinfo: m.variable("PROCINFO"), rlength: define("RLENGTH", number(-1)),
		rs: define("RS", text("\n")), rstart: define("RSTART", number(0)), rt: define("RT", text("")), subsep: define("SUBSEP", text("\034")),
	}
	m.splitBy = m.fs
	m.setLine(value{})
	m.reseed(1)
	m.arrayIn(m.procinfo)
	for i, arg := range append([]string{m.call.Name()}, m.call.Operands...) {
		m.at(m.arrayIn(m.argv), key{index: i}).value = fromInput(arg)
	}
	environ := m.arrayIn(m.environ)
	for _, pair := range m.call.Env {
		name, content, _ := strings.Cut(pair, "=")
		m.at(environ, textKey(name)).value = fromInput(content)
	}
}

func (m *machine) applyOptions() error {
	for _, given := range m.call.Given {
		switch {
		case given.Name == "F":
			m.fs.value = text(unescape(given.Value))
		case given.Name == "v" && !m.assignArgument(given.Value):
			return fmt.Errorf("invalid -v option argument: %s is not of the form NAME=VALUE", given.Value)
		case given.Name == "i" && given.Value != "inplace":
			return tool.Problem("-i takes only inplace; use -f for %s", given.Value)
		}
	}
	return nil
}

// assignArgument carries out an argument of the form NAME=VALUE, and reports whether it is one.
func (m *machine) assignArgument(arg string) bool {
	name, content, found := strings.Cut(arg, "=")
	if name == "inplace::suffix" {
		name = suffixVariable
	}
	if !found || name == "" || nameLength(name) < len(name) {
		return false
	}
	if _, isBuiltin := builtins[name]; isBuiltin || keywords[name] {
		meter.Halt(tool.Problem("%s is reserved, and cannot be a variable", name))
	}
	c := compiler{machine: m}
	c.assigner(&node{kind: tName, text: name})(fromInput(unescape(content)))
	return true
}

// compile returns the two phases of the program: all before END, and END.
func (m *machine) compile() (main, end func()) {
	for _, name := range slices.Sorted(maps.Keys(m.program.functions)) {
		f := m.program.functions[name]
		c := compiler{machine: m, function: f}
		f.body = c.statement(f.source)
		f.levels = c.deepest + 1
	}
	section := func(name string) statement {
		c := compiler{machine: m, section: name}
		return sequence(each(m.program.special[name], c.statement))
	}
	begin, last := section("BEGIN"), section("END")
	m.beginFile, m.endFile = section("BEGINFILE"), section("ENDFILE")

	var compiled []statement
	for _, r := range m.program.rules {
		c := compiler{machine: m}
		compiled = append(compiled, c.rule(r))
	}
	rules := sequence(compiled)
	if m.farJumps {
		rules = m.catchJumps(rules)
	}
	special := m.program.special
	needsInput := len(compiled)+len(special["END"])+len(special["BEGINFILE"])+len(special["ENDFILE"]) > 0
	main = func() {
		begin()
		if needsInput {
			m.eachRecord(rules)
		}
	}
	return main, func() { last() }
}

func (m *machine) eachRecord(rules statement) {
	for {
		m.sourceLine = 0
		record, ok := m.nextRecord()
		if !ok {
			return
		}
		m.setLine(fromInput(record))
		if rules() == jumpNextFile {
			m.leaveFile()
		}
		m.Step()
	}
}
