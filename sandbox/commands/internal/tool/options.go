package tool

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Options are a parsed command line.
type Options struct {
	Given    []Option // in order
	Operands []string
}

// An Option is one that was given, by its first name.
type Option struct {
	Name, Value string
	Position    int // the number of operands before it
}

// noValue is what pflag gives an option that came without a value. No argument can hold a NUL.
const noValue = "\x00"

var (
	errHelp    = errors.New("help requested")
	errVersion = errors.New("version requested")
)

func (u *Utility) flagSet() *pflag.FlagSet {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.Usage = func() {} // on an unknown -h, it would print to the host's standard error
	for spec := range strings.FieldsSeq(u.Flags + " help version") {
		names := strings.Split(strings.TrimRight(spec, "=?#"), "|")
		for _, name := range names {
			flag := &pflag.Flag{Name: name, Usage: names[0], DefValue: spec[len(spec)-1:]}
			if len(name) == 1 {
				flag.Name, flag.Shorthand = "-"+name, name // no long option can have this name
			}
			if !needsValue(flag) {
				flag.NoOptDefVal = noValue
			}
			if set.Lookup(flag.Name) == nil { // a utility may have a --version of its own
				set.AddFlag(flag)
			}
		}
	}
	return set
}

func needsValue(flag *pflag.Flag) bool  { return flag.DefValue == "=" || flag.DefValue == "#" }
func allowsValue(flag *pflag.Flag) bool { return needsValue(flag) || flag.DefValue == "?" }

// parse gives pflag one option at a time, because it differs from getopt on whole command lines:
// it knows neither "-5" nor "-i.bak", drops the "=" of "-e=x" and skips any "-test.x".
func (u *Utility) parse(args []string) (o Options, err error) {
	if u.Rewrite != nil {
		args = u.Rewrite(slices.Clone(args))
	}
	var set *pflag.FlagSet
	for len(args) > 0 {
		arg := args[0]
		switch isOperand := len(arg) < 2 || arg[0] != '-' || u.IsOperand != nil && u.IsOperand(arg); {
		case isOperand && u.Ordered:
			o.Operands, args = append(o.Operands, args...), nil
		case isOperand:
			o.Operands, args = append(o.Operands, arg), args[1:]
		case arg == "--":
			o.Operands, args = append(o.Operands, args[1:]...), nil
		default:
			if set == nil {
				set = u.flagSet()
			}
			var words []string
			words, args = u.firstOption(set, args)
			err = set.ParseAll(words, o.add)
			if err != nil {
				if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown || errors.Is(err, pflag.ErrHelp) {
					name, _, _ := strings.Cut(words[0], "=")
					err = Problem("unsupported option %s; --help lists the others", name)
				}
				return o, err
			}
		}
	}
	if o.Has("help") {
		return o, errHelp
	}
	if o.Has("version") && !strings.Contains(u.Flags, "|version ") {
		return o, errVersion
	}
	return o, nil
}

// firstOption splits the first option, with its value, from the arguments.
func (u *Utility) firstOption(set *pflag.FlagSet, args []string) (words, rest []string) {
	arg := args[0]
	flag, name, attached := set.Lookup(arg[2:]), arg, ""
	if arg[1] != '-' {
		flag, name, attached = set.ShorthandLookup(arg[1:2]), arg[:2], arg[2:]
	}
	words = []string{name}
	if digits := LeadingDigits(arg[1:]); digits != "" && u.Number != "" {
		words, attached = []string{"-" + u.Number, digits}, arg[1+len(digits):]
	} else if flag != nil {
		switch {
		case needsValue(flag) && attached == "" && len(args) > 1:
			return args[:2], args[2:]
		case attached != "" && allowsValue(flag):
			return []string{name + "=" + attached}, args[1:]
		}
	}
	if strings.HasPrefix(attached, "-") { // which would turn what follows into a long option
		return []string{"--" + arg[1:]}, nil
	}
	if attached != "" {
		return words, append([]string{"-" + attached}, args[1:]...)
	}
	return words, args[1:]
}

func (o *Options) add(flag *pflag.Flag, value string) error {
	if value == noValue {
		value = ""
	} else if !allowsValue(flag) {
		return Problem("option %s doesn't allow an argument", "--"+flag.Name)
	}
	if flag.DefValue == "#" {
		if _, err := ParseCount(value); err != nil {
			return err
		}
	}
	o.Given = append(o.Given, Option{flag.Usage, value, len(o.Operands)})
	return nil
}

// help lists the options, one a line.
func (u *Utility) help() string {
	var text strings.Builder
	for spec := range strings.FieldsSeq(u.Flags) {
		var names []string
		for name := range strings.SplitSeq(strings.TrimRight(spec, "=?#"), "|") {
			names = append(names, "--"[:min(len(name), 2)]+name)
		}
		value := map[byte]string{'=': " VALUE", '#': " NUMBER", '?': "[=VALUE]"}[spec[len(spec)-1]]
		fmt.Fprintf(&text, "  %s%s\n", strings.Join(names, ", "), value)
	}
	return text.String()
}

// Last returns whichever of these options was given last, or the zero option.
func (o *Options) Last(names ...string) Option {
	for _, given := range slices.Backward(o.Given) {
		if slices.Contains(names, given.Name) {
			return given
		}
	}
	return Option{}
}

// Has reports whether any of these options was given.
func (o *Options) Has(names ...string) bool { return o.Last(names...).Name != "" }

// Value returns an option's last value, or fallback.
func (o *Options) Value(name, fallback string) string {
	if given := o.Last(name); given.Name != "" {
		return given.Value
	}
	return fallback
}

// Values returns all that an option was given.
func (o *Options) Values(name string) (values []string) {
	for _, given := range o.Given {
		if given.Name == name {
			values = append(values, given.Value)
		}
	}
	return values
}

// Int returns the last value of an option that is declared as a number, or fallback.
func (o *Options) Int(name string, fallback int) int {
	n, err := ParseCount(o.Last(name).Value)
	if err != nil { // it was not given
		return fallback
	}
	return n
}

// Count stores an option's value, which must be a whole number, if the option was given.
func (o *Options) Count(name string, into *int) (err error) {
	if given := o.Last(name); given.Name != "" {
		*into, err = ParseCount(given.Value)
	}
	return err
}

// ParseCount reads a number that is not negative. One too large to matter is cut down.
func ParseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, strconv.IntSize-3)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, Problem("invalid number %s", text)
	}
	return int(n), nil
}

// ParseSize reads a count with a suffix such as K or MB.
func ParseSize(text string) (int64, error) {
	digits := LeadingDigits(text)
	n, err := ParseCount(digits)
	unit, suffix := 1.0, text[len(digits):]
	if suffix == "b" {
		unit = 512
	} else if suffix != "" {
		power := strings.Index("KMGT", strings.ToUpper(suffix[:1])) + 1
		unit = math.Pow(map[string]float64{"": 1024, "iB": 1024, "B": 1000}[suffix[1:]], float64(power))
	}
	if err != nil || suffix != "" && unit <= 1 {
		return 0, Problem("invalid number %s", text)
	}
	return min(int64(n), math.MaxInt64/4/int64(unit)) * int64(unit), nil
}

// Expect checks the number of operands.
func (o *Options) Expect(least, most int) error {
	if len(o.Operands) > most {
		return Problem("extra operand %s", o.Operands[most])
	}
	if len(o.Operands) < least {
		return ErrMissingOperand
	}
	return nil
}

// OperandsOr returns the operands, or the one that stands in for them.
func (o *Options) OperandsOr(fallback string) []string {
	if len(o.Operands) == 0 {
		return []string{fallback}
	}
	return o.Operands
}

// Colored reports whether --color asks for color. No output counts as a terminal.
func (o *Options) Colored() (bool, error) {
	switch when := o.Value("color", ""); when {
	case "always", "yes", "force", "ansi":
		return true, nil
	case "", "auto", "tty", "if-tty", "never", "no", "none":
		return false, nil
	default:
		return false, Problem("invalid argument %s for --color", when)
	}
}

// Drop forgets an option that a later one overrides.
func (o *Options) Drop(name string) {
	o.Given = slices.DeleteFunc(o.Given, func(given Option) bool { return given.Name == name })
}
