// Package rg is ripgrep: a search of the files that no ignore rule leaves out.
package rg

import (
	"errors"
	"io/fs"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/search"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// Utility is the command rg.
var Utility = tool.Utility{Run: run, Usage: "PATTERN [PATH]...", Trouble: 2,
	Flags: "e|regexp= f|file= F|fixed-strings i|ignore-case s|case-sensitive S|smart-case v|invert-match w|word-regexp " +
		"x|line-regexp U|multiline multiline-dotall P|pcre2 engine= no-unicode crlf null-data a|text binary m|max-count# " +

		"g|glob= iglob= glob-case-insensitive t|type= T|type-not= type-add= type-list .|hidden no-hidden L|follow " +
		"d|max-depth|maxdepth# max-filesize= u|unrestricted ignore no-ignore no-ignore-dot no-ignore-exclude no-ignore-global " +
		"no-ignore-parent no-ignore-vcs no-require-git ignore-file= sort= sortr= sort-files files " +

		"A|after-context# B|before-context# C|context# passthru|passthrough context-separator= no-context-separator " +
		"n|line-number N|no-line-number H|with-filename I|no-filename heading no-heading p|pretty column no-column " +
		"b|byte-offset vimgrep o|only-matching r|replace= M|max-columns# max-columns-preview trim 0|null color= " +
		"field-match-separator= c|count count-matches include-zero l|files-with-matches files-without-match q|quiet " +
		"json stats no-messages no-config line-buffered j|threads#"}

// A mode is what is printed, by the name of its option.
type mode string

const (
	printLines     mode = ""
	printJSON      mode = "json"
	countLines     mode = "c"
	countMatches   mode = "count-matches"
	listMatching   mode = "l"
	listOthers     mode = "files-without-match"
	printNoResults mode = "q"
)

// A query is what all the workers of a run share.
type query struct {
	mode     mode
	patterns []string
	syntax   posixre.Options
	searcher search.Searcher // with no pattern yet
	style    style
	output   fs.FileInfo // the file that the results go to, which is not searched

	stats, includeZero bool
	// Which rule binary data falls under, in a file that was named and in one that a walk found.
	namedBinary, foundBinary search.BinaryRule
}

func run(c *tool.Call) error {
	if err := c.RefuseVariables("RIPGREP_CONFIG_PATH"); err != nil && !c.Has("no-config") {
		return err
	}
	files, err := newLister(c)
	switch {
	case err != nil:
		return err
	case c.Has("type-list"):
		return printTypes(c)
	case c.Has("files"):
		return listFiles(c, files)
	}
	q, err := newQuery(c)
	if err != nil {
		return err
	}
	return q.run(c, files)
}

func listFiles(c *tool.Call, files *lister) error {
	end, quiet, found := byte('\n'), c.Has("q"), false
	if c.Has("0") {
		end = 0
	}
	files.each(c.Operands, func(n *tool.Node) bool {
		found = true
		if !quiet {
			c.Print(n.Name)
			c.PrintByte(end)
		}
		return !quiet
	})
	if !found {
		c.Status = max(c.Status, 1)
	}
	return nil
}

func (q *query) run(c *tool.Call, files *lister) error {
	started := time.Now()
	if len(c.Operands) == 0 && c.HasInput() {
		c.Operands = []string{"-"}
	}
	if !slices.Equal(c.Operands, []string{"-"}) {
		defer c.FS.Pin()() // for the content of the entries that the walk lists
	}
	switch c.Last("H", "I").Name {
	case "H":
		q.style.named = true
	case "":
		q.style.named = c.Has("vimgrep") || len(c.Operands) != 1 || c.IsDir(c.Operands[0])
	}
	p, err := newPool(c, q)
	if err != nil {
		return err
	}
	defer p.close()
	files.each(c.Operands, p.add)
	p.drain()
	total := p.total
	if total.Searches == 0 && len(c.Operands) == 0 && c.Status == 0 {
		c.Report(errors.New("no files were searched: a glob, a type or an ignore rule may have left out all of them"))
	}
	if q.mode == printJSON {
		printJSONSummary(c, total, time.Since(started))
	} else if q.stats {
		printStats(c, total, time.Since(started))
	}
	found := total.SearchesWithMatch > 0
	if q.mode == listOthers {
		found = total.SearchesWithMatch < total.Searches
	}
	if !found {
		c.Status = max(c.Status, 1)
	} else if c.Has("q") {
		c.Status = 0
	}
	return nil
}

func newQuery(c *tool.Call) (q *query, err error) {
	q = &query{mode: modeOf(c), stats: c.Has("stats"), includeZero: c.Has("include-zero"), output: tool.RegularFile(c.Stdout)}
	q.style, err = newStyle(c)
	if err != nil {
		return nil, err
	}
	q.searcher = search.Searcher{
		MaxCount: c.Int("m", math.MaxInt), MarksLate: true, Invert: c.Has("v"), CRLF: c.Has("crlf"), End: q.style.end,
		Numbered: q.style.numbered || q.mode == printJSON, Passthru: c.Last("passthru", "A", "B", "C").Name == "passthru",
	}
	if !q.searcher.Passthru {
		q.searcher.Before, q.searcher.After = c.Int("B", c.Int("C", 0)), c.Int("A", c.Int("C", 0))
	}
	q.style.hasContext = q.searcher.Before+q.searcher.After > 0
	if !q.stats && (q.mode == listMatching || q.mode == listOthers || q.mode == printNoResults) {
		q.searcher.MaxCount = min(q.searcher.MaxCount, 1)
	}
	switch {
	case c.Last("a", "binary").Name == "a":
	case q.mode == printJSON: // which can show any bytes
		q.foundBinary = search.Quit
	case c.Has("binary") || len(c.Values("u")) > 2:
		q.namedBinary, q.foundBinary = search.Withhold, search.Withhold
	default:
		q.namedBinary, q.foundBinary = search.Withhold, search.Quit
	}
	return q, q.readPatterns(c)
}

func modeOf(c *tool.Call) mode {
	m := mode(c.Last("json", "c", "count-matches", "l", "files-without-match").Name)
	switch {
	case c.Has("q") && m != printJSON:
		return printNoResults
	case m == countLines && c.Has("o") && !c.Has("v"):
		return countMatches
	case m == countMatches && c.Has("v"):
		return countLines
	}
	return m
}

func (q *query) readPatterns(c *tool.Call) (err error) {
	q.patterns, err = search.ReadPatterns(c)
	if err != nil {
		return err
	}
	bounds := c.Last("w", "x").Name
	q.syntax = posixre.Options{Syntax: posixre.Rust, Bytes: c.Has("no-unicode"), Word: bounds == "w", Multiline: c.Has("U", "null-data")}
	switch engine := c.Last("P", "engine"); {
	case engine.Name == "P" || engine.Value == "pcre2" || engine.Value == "auto":
		q.syntax.Syntax = posixre.Perl
	case engine.Name != "" && engine.Value != "default":
		return tool.Problem("invalid argument %s for --engine", engine.Value)
	}
	for i, pattern := range q.patterns {
		if c.Has("f") {
			pattern = strings.TrimSuffix(pattern, "\r")
		}
		if c.Has("F") {
			pattern = regexp.QuoteMeta(pattern)
		}
		q.patterns[i] = pattern
	}
	switch c.Last("i", "s", "S").Name {
	case "i":
		q.syntax.IgnoreCase = true
	case "S":
		q.syntax.IgnoreCase = isLowerCase(strings.Join(q.patterns, "|"))
	}
	for i := 0; i < len(q.patterns) && q.syntax.Multiline; i++ {
		if bounds == "x" {
			q.patterns[i] = "^(?:" + q.patterns[i] + ")$"
		}
		if c.Has("multiline-dotall") {
			q.patterns[i] = "(?s)" + q.patterns[i]
		}
	}
	q.syntax.Whole = bounds == "x" && !q.syntax.Multiline
	return nil
}

// notText matches the parts of a pattern whose letters do not stand for themselves.
var notText = lazy.Regexp(`\\[pP](\{.*?\}|.)|\\x(\{.*?\}|..)|\\\w|\\.|\(\?P?<\w+>|\(\?[-\w]+[:)]|\[:\w+:\]`)

// isLowerCase reports whether smart case ignores the case of a pattern.
func isLowerCase(pattern string) bool {
	text := notText().ReplaceAllString(pattern, "")
	return text != "" && !strings.ContainsFunc(text, unicode.IsUpper)
}
