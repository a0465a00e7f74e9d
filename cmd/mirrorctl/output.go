package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

// A printer writes results, as text or as JSON Lines.
type printer struct {
	io.Writer
	json bool
}

// printer writes straight to stdout. [app.read] hands out one that does not wait for it.
func (a *app) printer() printer { return printer{a.results, a.json} }

// print writes one result: result with --json, and otherwise the text. Pass names through quote.
func (p printer) print(result any, format string, args ...any) error {
	if !p.json {
		_, err := fmt.Fprintf(p, format, args...)
		return err
	}
	encoder := json.NewEncoder(p)
	encoder.SetEscapeHTML(false)
	if o, ok := result.(object); ok {
		result = o.lossless()
	}
	return encoder.Encode(result)
}

// An object is a result in JSON that the protocol has no type for.
type object map[string]any

// kindDone is the "kind" of the totals that end a list of changes or faults.
const kindDone = "done"

// lossless adds KEY_base64 beside each string that JSON would mangle because it is not UTF-8.
func (o object) lossless() object {
	exact := object{}
	for key, value := range o {
		switch value := value.(type) {
		case string:
			if !utf8.ValidString(value) {
				exact[key+"_base64"] = []byte(value)
			}
		case []string:
			if !utf8.ValidString(strings.Join(value, " ")) {
				var all [][]byte
				for _, s := range value {
					all = append(all, []byte(s))
				}
				exact[key+"_base64"] = all
			}
		}
	}
	maps.Copy(o, exact)
	return o
}

// content returns where to write a file's bytes from offset on. With --json they become objects.
func (p printer) content(path string, offset int64) io.Writer {
	if !p.json {
		return p.Writer
	}
	return &contentObjects{p, path, offset}
}

type contentObjects struct {
	out    printer
	path   string
	offset int64
}

func (c *contentObjects) Write(data []byte) (int, error) {
	if err := c.out.print(object{"path": c.path, "offset": c.offset, "data": string(data)}, ""); err != nil {
		return 0, err
	}
	c.offset += int64(len(data))
	return len(data), nil
}

// warnf writes one line to stderr, whatever the arguments hold.
func (a *app) warnf(format string, args ...any) {
	if isTerminal(a.stderr) {
		fmt.Fprint(a.stderr, clearLine) // of progress
	}
	fmt.Fprintf(a.stderr, "mirrorctl: %s\n", oneLine(fmt.Sprintf(format, args...)))
}

// oneLine escapes what a terminal would obey.
func oneLine(text string) string {
	if printable(text) {
		return text
	}
	quoted := strconv.QuoteToGraphic(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// quote makes a name safe for a terminal. One that needs it becomes a Go string literal.
func quote(name string) string {
	if printable(name) && !strings.HasPrefix(name, `"`) {
		return name
	}
	return strconv.QuoteToGraphic(name)
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// jsonTime keeps the nanoseconds, which a JSON number would lose in most readers.
func jsonTime(ns int64) string { return time.Unix(0, ns).UTC().Format(time.RFC3339Nano) }

func humanBytes(n int64) string { return humanize.IBytes(uint64(n)) }

// sizeText is a size in one word.
func sizeText(n int64, human bool) string {
	if human {
		return strings.ReplaceAll(humanBytes(n), " ", "")
	}
	return strconv.FormatInt(n, 10)
}

// counted is "1 entry" or "1,200 entries".
func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(n) + " " + many
}

// amount is the text for so many entries and bytes.
func amount(entries, bytes int64) string {
	return counted(entries, "entry", "entries") + ", " + humanBytes(bytes)
}
