package shell

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

func (sh *shell) echo(args []string) int {
	end, decode := "\n", false
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && strings.Trim(args[0][1:], "neE") == "" {
		for _, letter := range args[0][1:] {
			if letter == 'n' {
				end = ""
			} else {
				decode = letter == 'e'
			}
		}
		args = args[1:]
	}
	text := strings.Join(args, " ")
	if decode {
		var stopped bool
		text, stopped = unescape(text, inEcho)
		if stopped {
			end = ""
		}
	}
	return sh.print(text + end)
}

// A printer is one run of printf.
type printer struct {
	sh     *shell
	args   []string
	out    strings.Builder
	status int
}

func (sh *shell) printf(args []string) int {
	flags, args := sh.flags(args, "v:")
	if len(args) == 0 {
		return sh.usage("usage: printf [-v var] format [arguments]")
	}
	p := printer{sh: sh, args: args[1:]}
	for before := len(p.args); p.format(args[0]) && len(p.args) > 0 && len(p.args) < before; {
		before = len(p.args)
	}
	if flags.has('v') {
		value, _, _ := strings.Cut(p.out.String(), "\x00")
		sh.store(sh.mustReference(flags['v']), value)
		return p.status
	}
	return p.status | sh.print(p.out.String())
}

var directive = regexp.MustCompile(`(?s)^([-+ #0']*)(\*|\d*)(\.(?:\*|\d*))?[hjlLtz]*(.?)`)

// format prints the format once, and reports whether printf may go on.
func (p *printer) format(format string) bool {
	for {
		p.sh.step()
		plain, rest, found := strings.Cut(format, "%")
		text, _ := unescape(plain, inFormat)
		p.write(text)
		if !found {
			return true
		}
		parts := directive.FindStringSubmatch(rest)
		format = rest[len(parts[0]):]
		flags, width, precision := strings.ReplaceAll(parts[1], "'", ""), p.size(parts[2]), -1
		if width < 0 {
			flags, width = flags+"-", -width
		}
		if parts[3] != "" {
			precision = p.size(parts[3][1:])
		}
		p.sh.reserve(int64(width + max(precision, 0)))
		if !p.convert(parts[4], flags, width, precision) {
			return false
		}
	}
}

func (p *printer) write(text string) {
	p.sh.reserve(int64(len(text)))
	p.out.WriteString(text)
}

func (p *printer) next() (arg string) {
	if len(p.args) > 0 {
		arg, p.args = p.args[0], p.args[1:]
	}
	return arg
}

func (p *printer) size(text string) int {
	n, _ := strconv.ParseInt(text, 10, 64)
	if text == "*" {
		n = p.integer(true)
	}
	return int(max(-maxMemory, min(n, maxMemory)))
}

// maxDigits bounds the precision of a number.
const maxDigits = 10000

var withoutPadding = strings.NewReplacer("-", "", "0", "")

func (p *printer) convert(verb, flags string, width, precision int) bool {
	text, stopped, zeros := "", false, false
	spec := "%" + withoutPadding.Replace(flags)
	if precision >= 0 {
		spec += "." + strconv.Itoa(min(precision, maxDigits))
	}
	switch verb {
	case "%":
		text = "%"
	case "c":
		text = (p.next() + "\x00")[:1]
	case "s", "b", "q":
		text = p.next()
		if verb == "b" {
			text, stopped = unescape(text, inArgument)
		} else if verb == "q" {
			text = backslashQuote(text)
		}
		if precision >= 0 {
			text = text[:min(precision, len(text))]
		}
	case "d", "i":
		text, zeros = fmt.Sprintf(spec+"d", p.integer(true)), precision < 0
	case "u", "o", "x", "X":
		text, zeros = fmt.Sprintf(spec+strings.Replace(verb, "u", "d", 1), uint64(p.integer(false))), precision < 0
	case "e", "E", "f", "F", "g", "G":
		if precision < 0 {
			spec += ".6"
		}
		text, zeros = fmt.Sprintf(spec+verb, p.float()), true
	case "":
		p.status = p.sh.errorf("`%%': missing format character")
		return false
	default:
		p.status = p.sh.errorf("`%s': invalid format character", verb)
		return false
	}
	switch missing := max(0, width-len(text)); {
	case strings.Contains(flags, "-"):
		text += strings.Repeat(" ", missing)
	case zeros && strings.Contains(flags, "0"):
		sign := len(numberPrefix.FindString(text))
		text = text[:sign] + strings.Repeat("0", missing) + text[sign:]
	default:
		text = strings.Repeat(" ", missing) + text
	}
	p.write(text)
	return !stopped
}

var (
	numberPrefix   = regexp.MustCompile(`^[-+ ]?(0[xX])?`)
	leadingInteger = regexp.MustCompile(`^[-+]?(0[xX][[:xdigit:]]+|0[0-7]*|\d+)`)
	leadingFloat   = regexp.MustCompile(`^[-+]?(0[xX][[:xdigit:]]+|(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?)`)
)

// numeral returns as much of the next argument as is a number.
func (p *printer) numeral(form *regexp.Regexp) string {
	arg := strings.TrimLeft(p.next(), " \t\n")
	if arg != "" && (arg[0] == '\'' || arg[0] == '"') {
		return strconv.Itoa(int((arg + "\x00")[1]))
	}
	text := form.FindString(arg[:min(len(arg), maxDigits)])
	if text != arg {
		p.status = p.sh.errorf("%s: invalid number", arg)
	}
	return cmp.Or(text, "0")
}

func (p *printer) integer(signed bool) int64 {
	text := p.numeral(leadingInteger)
	n, err := strconv.ParseInt(text, 0, 64) // out of range, it is the nearest
	if errors.Is(err, strconv.ErrRange) && !signed && n == math.MaxInt64 {
		large, _ := strconv.ParseUint(strings.TrimPrefix(text, "+"), 0, 64)
		return int64(large)
	}
	return n
}

// float has the 64 bits of the long double that bash rounds from.
func (p *printer) float() *big.Float {
	f, _ := new(big.Float).SetPrec(64).SetString(p.numeral(leadingFloat))
	return f
}
