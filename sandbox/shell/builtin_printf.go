package shell

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
)

func (sh *shell) echo(args []string) int {
	end, decode := "\n", sh.options[xpgEcho]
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
		text, stopped = quote.Unescape(text, quote.Echo, host{sh})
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
	variable, valid := sh.parseReference(flags.value('v'))
	if flags.has('v') && !valid {
		return sh.usage("`%s': not a valid identifier", flags.value('v'))
	}
	p := printer{sh: sh, args: args[1:]}
	for more := true; more; {
		before := len(p.args)
		more = p.format(args[0])
		more = more && len(p.args) > 0 && len(p.args) < before
	}
	if flags.has('v') {
		sh.store(variable, beforeNUL(p.out.String()))
		return p.status
	}
	return p.status | sh.print(p.out.String())
}

var directive = lazy.Regexp(`(?s)^([-+ #0']*)(\*|\d*)(\.(?:\*|\d*))?[hjlLtz]*(\([^)]*\)T|.?)`)

// format prints the format once, and reports whether printf may go on.
func (p *printer) format(format string) bool {
	for {
		p.sh.step()
		plain, rest, found := strings.Cut(format, "%")
		text, _ := quote.Unescape(plain, quote.Format, host{p.sh})
		p.write(text)
		if !found {
			return true
		}
		parts := directive().FindStringSubmatch(rest)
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

var (
	withoutPadding = strings.NewReplacer("-", "", "0", "")
	withoutSign    = strings.NewReplacer("+", "", " ", "")
)

func (p *printer) convert(verb, flags string, width, precision int) bool {
	text, stopped, zeros := "", false, false
	spec := "%" + withoutPadding.Replace(flags)
	if precision >= 0 {
		spec += "." + strconv.Itoa(min(precision, maxDigits))
	}
	switch verb[max(len(verb)-1, 0):] {
	case "%":
		text = "%"
	case "c":
		text = (p.next() + "\x00")[:1]
	case "s", "b", "q", "Q", "T":
		text, stopped = p.text(verb, precision)
	case "n":
		p.sh.storeNumber(p.sh.mustReference(p.next()), int64(p.out.Len()))
	case "d", "i":
		text, zeros = fmt.Sprintf(spec+"d", p.integer(true)), precision < 0
	case "u", "o", "x", "X":
		n := uint64(p.integer(false))
		spec = withoutSign.Replace(spec)
		if n == 0 {
			spec = strings.ReplaceAll(spec, "#", "")
		}
		text, zeros = fmt.Sprintf(spec+strings.Replace(verb, "u", "d", 1), n), precision < 0
	case "e", "E", "f", "F", "g", "G":
		if precision < 0 {
			spec += ".6"
		}
		text, zeros = p.float(spec, verb)
	case "a", "A":
		p.status = p.sh.errorf("%%%s is not supported", verb)
		return false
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
		sign := len(numberPrefix().FindString(text))
		text = text[:sign] + strings.Repeat("0", missing) + text[sign:]
	default:
		text = strings.Repeat(" ", missing) + text
	}
	p.write(text)
	return !stopped
}

// text converts the next argument for one of the verbs that a precision cuts short. As in bash,
// that counts bytes.
func (p *printer) text(verb string, precision int) (text string, stopped bool) {
	cut := func(text string) string {
		if precision < 0 {
			return text
		}
		return text[:min(precision, len(text))]
	}
	switch verb {
	case "s":
		return cut(p.next()), false
	case "b":
		text, stopped = quote.Unescape(p.next(), quote.Argument, host{p.sh})
		return cut(text), stopped
	case "q":
		return cut(quote.Escaped(p.next(), host{p.sh})), false
	case "Q":
		return quote.Escaped(cut(p.next()), host{p.sh}), false
	case "T":
		p.sh.abort("`T': invalid format character")
	}
	return cut(p.sh.formatTime(p.time(), verb[1:len(verb)-2])), false
}

// time takes seconds since 1970, or -1 for now, or -2 for when the shell started.
func (p *printer) time() time.Time {
	if len(p.args) == 0 {
		return time.Now()
	}
	seconds := p.integer(true)
	switch seconds {
	case -1:
		return time.Now()
	case -2:
		return p.sh.started
	}
	return time.Unix(seconds, 0)
}

// formatTime is strftime. No zone but UTC is known, as the others would come from the host.
func (sh *shell) formatTime(t time.Time, format string) string {
	zone := sh.get("TZ")
	if !slices.Contains([]string{"", "UTC", "UTC0", "Etc/UTC"}, zone) && sh.find("TZ").attrs&exported != 0 {
		sh.abort("TZ=%s: a time zone other than UTC is not supported", zone)
	}
	sh.reserve(int64(len(format)) * maxTimeGrowth)
	return timefmt.Format(t.UTC(), cmp.Or(format, "%X"))
}

// maxTimeGrowth is the most that one byte of a time's format can come to, by way of a width.
const maxTimeGrowth = 256

var (
	numberPrefix   = lazy.Regexp(`^[-+ ]?(0[xX])?`)
	leadingInteger = lazy.Regexp(`^[-+]?(0[xX][[:xdigit:]]+|0[0-7]*|\d+)`)
	notFinite      = lazy.Regexp(`^[-+]?(inf|nan)`)
	leadingFloat   = lazy.Regexp(`^[-+]?((?i:infinity|inf|nan)|0[xX][[:xdigit:]]+|(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?)`)
)

// numeral returns as much of the next argument as is a number.
func (p *printer) numeral(form *regexp.Regexp) string {
	arg := strings.TrimLeft(p.next(), " \t\n")
	if arg != "" && (arg[0] == '\'' || arg[0] == '"') {
		character := p.sh.firstCharacter(arg[1:] + "\x00")
		if len(character) == 1 {
			return strconv.Itoa(int(character[0]))
		}
		return strconv.Itoa(int([]rune(character)[0]))
	}
	text := form.FindString(arg[:min(len(arg), maxDigits)])
	if text != arg {
		p.status = p.sh.errorf("%s: invalid number", arg)
	}
	return cmp.Or(text, "0")
}

func (p *printer) integer(signed bool) int64 {
	text := p.numeral(leadingInteger())
	n, err := strconv.ParseInt(text, 0, 64) // out of range, it is the nearest
	if !signed {
		var size uint64
		size, err = strconv.ParseUint(strings.TrimLeft(text, "+-"), 0, 64)
		n = int64(size)
		if err == nil && text[0] == '-' {
			n = -n
		}
	}
	if err != nil {
		p.sh.errorf("warning: %s: Numerical result out of range", text)
	}
	return n
}

// float rounds from the 64 bits of a long double, as bash does.
func (p *printer) float(spec, verb string) (text string, finite bool) {
	numeral := p.numeral(leadingFloat())
	if word := notFinite().FindString(strings.ToLower(numeral)); word != "" {
		if verb == strings.ToUpper(verb) {
			word = strings.ToUpper(word)
		}
		return strings.TrimPrefix(word, "+"), false
	}
	f, _ := new(big.Float).SetPrec(64).SetString(numeral)
	if strings.Contains(spec, "#") { // which package big does not know
		near, _ := f.Float64()
		return fmt.Sprintf(spec+verb, near), true
	}
	return fmt.Sprintf(spec+verb, f), true
}
