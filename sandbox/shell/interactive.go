package shell

import (
	"context"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
)

const statusInterrupted = 130

// interact runs commands from the standard input, with prompts, until that ends.
func (sh *shell) interact() {
	session := sh.ctx
	defer func() {
		sh.ctx = session
		sh.killJobs() // as on a hang-up
	}()
	sh.runStartFile()
	ownsTerminal := sh.job.Interrupt.Load() == nil // a shell that this one starts is one command to it
	// Ctrl-C must not cut short a read of the terminal, which answers it with an empty line.
	sh.replaceStream(0, newStream(stream.Uninterrupted{Reader: sh.reader(0)}, nil))
	for ended := false; !ended; {
		ctx, stop := context.WithCancel(session)
		if ownsTerminal {
			sh.job.Interrupt.Store(&stop)
		}
		sh.ctx = ctx
		src := &source{r: sh.reader(0), prompts: true}
		exited := sh.catch(jumpExit, func() { sh.runSource(src, 1) }) != 0
		ended = exited || src.ended
		if ctx.Err() != nil && session.Err() == nil {
			ended, sh.status = false, statusInterrupted
		}
		stop()
	}
}

func (sh *shell) prompt(continued bool) {
	name, text := "PS2", "> "
	if !continued {
		name, text = "PS1", message.Printable(sh.dir)+"$ "
		status := sh.status
		for _, command := range sh.find("PROMPT_COMMAND").values() {
			sh.runText(command)
			sh.status = status
		}
	}
	if sh.find(name) != nil {
		text = sh.promptOf(name)
	}
	_, _ = io.WriteString(sh.writer(2), text) // with no prompt, commands still run
}

// promptOf expands a variable such as PS4, and leaves no trace of that. After an error it returns
// the variable as it is.
func (sh *shell) promptOf(name string) string {
	text := sh.get(name)
	tracing, status, substitution := sh.options[xTrace], sh.status, sh.substitution
	sh.options[xTrace] = false
	sh.catch(anyError, func() { text = sh.expandPrompt(text) })
	sh.options[xTrace], sh.status, sh.substitution = tracing, status, substitution
	return text
}

var promptEscape = lazy.Regexp(`(?s)\\([0-7]{3}|D\{[^}]*\}|.)`)

func (sh *shell) expandPrompt(text string) string {
	text = promptEscape().ReplaceAllStringFunc(text, func(escape string) string {
		value := sh.promptValue(escape[1:])
		sh.reserve(cost(value))
		if sh.options[promptVars] {
			return quote.Backslash(value, "$`\\")
		}
		return value
	})
	if sh.options[promptVars] {
		return sh.document(text)
	}
	return text
}

var (
	promptTexts = map[string]string{
		"[": "", "]": "", "u": "root", "h": "sandbox", "H": "sandbox", "$": "#", "l": "tty",
		"v": "5.2", "V": "5.2.0", "!": "1", "#": "1", "a": "\a", "e": "\x1b", "n": "\n", "r": "\r", `\`: `\`,
	}
	promptTimes = map[string]string{"d": "%a %b %d", "t": "%T", "T": "%I:%M:%S", "@": "%I:%M %p", "A": "%R"}
)

func (sh *shell) promptValue(escape string) string {
	switch text, ok := promptTexts[escape]; {
	case ok:
		return text
	case promptTimes[escape] != "":
		return sh.formatTime(time.Now(), promptTimes[escape])
	case escape == "w":
		return message.Printable(sh.abbreviate(sh.dir))
	case escape == "W":
		return message.Printable(path.Base(sh.abbreviate(sh.dir)))
	case escape == "s":
		return path.Base(sh.name)
	case escape == "j":
		return strconv.Itoa(len(sh.listedJobs()))
	case strings.HasPrefix(escape, "D{"):
		return sh.formatTime(time.Now(), escape[2:len(escape)-1])
	case len(escape) == 3 && escape[0] <= '7':
		text, _ = quote.Unescape(`\`+escape, quote.Format, host{sh})
		return text
	}
	return `\` + escape
}
