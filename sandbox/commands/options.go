package commands

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// options are a parsed command line.
type options struct {
	given    []option // in order
	operands []string
}

type option struct {
	name, value string
	position    int // the number of operands before it
}

// noValue is what pflag gives an option that came without a value. No argument can hold a NUL.
const noValue = "\x00"

var errHelp = errors.New("help requested")

func (u *utility) flagSet() *pflag.FlagSet {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.Usage = func() {} // on an unknown -h, it would print to the host's standard error
	for spec := range strings.FieldsSeq(u.flags + " help") {
		names := strings.Split(strings.TrimRight(spec, "=?"), "|")
		for _, name := range names {
			flag := &pflag.Flag{Name: name, Usage: names[0], DefValue: spec[len(spec)-1:]}
			if len(name) == 1 {
				flag.Name, flag.Shorthand = "-"+name, name // no long option can have this name
			}
			if flag.DefValue != "=" {
				flag.NoOptDefVal = noValue
			}
			set.AddFlag(flag)
		}
	}
	return set
}

// parse gives pflag one option at a time, because it differs from getopt on whole command lines:
// it knows neither "-5" nor "-i.bak", drops the "=" of "-e=x" and skips any "-test.x".
func (u *utility) parse(args []string) (o options, err error) {
	if u.rewrite != nil {
		args = u.rewrite(slices.Clone(args))
	}
	var set *pflag.FlagSet
	for len(args) > 0 {
		arg := args[0]
		switch isOperand := len(arg) < 2 || arg[0] != '-' || u.isOperand != nil && u.isOperand(arg); {
		case isOperand && u.ordered:
			o.operands, args = append(o.operands, args...), nil
		case isOperand:
			o.operands, args = append(o.operands, arg), args[1:]
		case arg == "--":
			o.operands, args = append(o.operands, args[1:]...), nil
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
					err = problem("unsupported option %s; --help lists the others", name)
				}
				return o, err
			}
		}
	}
	if o.has("help") {
		return o, errHelp
	}
	return o, nil
}

// firstOption splits the first option, with its value, from the arguments.
func (u *utility) firstOption(set *pflag.FlagSet, args []string) (words, rest []string) {
	arg := args[0]
	flag, name, attached := set.Lookup(arg[2:]), arg, ""
	if arg[1] != '-' {
		flag, name, attached = set.ShorthandLookup(arg[1:2]), arg[:2], arg[2:]
	}
	if digits := leadingDigits(arg[1:]); digits != "" && u.number != "" {
		words, attached = []string{"-" + u.number, digits}, arg[1+len(digits):]
	} else if words = []string{name}; flag != nil {
		switch {
		case flag.DefValue == "=" && attached == "" && len(args) > 1:
			return args[:2], args[2:]
		case attached != "" && strings.Contains("=?", flag.DefValue):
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

func (o *options) add(flag *pflag.Flag, value string) error {
	if value == noValue {
		value = ""
	} else if !strings.Contains("=?", flag.DefValue) {
		return problem("option %s doesn't allow an argument", "--"+flag.Name)
	}
	o.given = append(o.given, option{flag.Usage, value, len(o.operands)})
	return nil
}

// help lists the options, one a line.
func (u *utility) help() string {
	var text strings.Builder
	for spec := range strings.FieldsSeq(u.flags) {
		var names []string
		for name := range strings.SplitSeq(strings.TrimRight(spec, "=?"), "|") {
			names = append(names, "--"[:min(len(name), 2)]+name)
		}
		value := map[byte]string{'=': " VALUE", '?': "[=VALUE]"}[spec[len(spec)-1]]
		fmt.Fprintf(&text, "  %s%s\n", strings.Join(names, ", "), value)
	}
	return text.String()
}

// last returns whichever of these options was given last, or the zero option.
func (o *options) last(names ...string) option {
	for _, given := range slices.Backward(o.given) {
		if slices.Contains(names, given.name) {
			return given
		}
	}
	return option{}
}

// has reports whether any of these options was given.
func (o *options) has(names ...string) bool { return o.last(names...).name != "" }

// value returns an option's last value, or fallback.
func (o *options) value(name, fallback string) string {
	if given := o.last(name); given.name != "" {
		return given.value
	}
	return fallback
}

func (o *options) values(name string) (values []string) {
	for _, given := range o.given {
		if given.name == name {
			values = append(values, given.value)
		}
	}
	return values
}

// count stores an option's value, which must be a whole number, if the option was given.
func (o *options) count(name string, into *int) (err error) {
	if given := o.last(name); given.name != "" {
		*into, err = parseCount(given.value)
	}
	return err
}

// parseCount reads a number that is not negative. One too large to matter is cut down.
func parseCount(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, strconv.IntSize-3)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, problem("invalid number %s", text)
	}
	return int(n), nil
}

// parseSize reads a count with a suffix such as K or MB.
func parseSize(text string) (int64, error) {
	digits := leadingDigits(text)
	n, err := parseCount(digits)
	unit, suffix := 1.0, text[len(digits):]
	if suffix == "b" {
		unit = 512
	} else if suffix != "" {
		power := strings.Index("KMGT", strings.ToUpper(suffix[:1])) + 1
		unit = math.Pow(map[string]float64{"": 1024, "iB": 1024, "B": 1000}[suffix[1:]], float64(power))
	}
	if err != nil || suffix != "" && unit <= 1 {
		return 0, problem("invalid number %s", text)
	}
	return min(int64(n), math.MaxInt64/4/int64(unit)) * int64(unit), nil
}

func leadingDigits(text string) string {
	end := 0
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return text[:end]
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// expect checks the number of operands.
func (o *options) expect(least, most int) error {
	if len(o.operands) > most {
		return problem("extra operand %s", o.operands[most])
	}
	if len(o.operands) < least {
		return errMissingOperand
	}
	return nil
}

// operandsOr returns the operands, or the one that stands in for them.
func (o *options) operandsOr(fallback string) []string {
	if len(o.operands) == 0 {
		return []string{fallback}
	}
	return o.operands
}

// noColor accepts the values of --color that mean none for output that is not a terminal.
func (o *options) noColor() error {
	if when := cmp.Or(o.value("color", ""), "auto"); when != "auto" && when != "never" {
		return problem("unsupported option %s", "--color="+when)
	}
	return nil
}

// drop forgets an option that a later one overrides.
func (o *options) drop(name string) {
	o.given = slices.DeleteFunc(o.given, func(given option) bool { return given.name == name })
}
