package commands

import (
	"cmp"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var dateUtility = tool.Utility{Run: date, Usage: "[+FORMAT]",
	Flags: "d|date= I|iso-8601? r|reference= R|rfc-email u|utc|universal rfc-3339="}

var dateStyles = map[string]string{
	"": "%a %b %e %T %Z %Y", "R": "%a, %d %b %Y %T %z",
	"I": "%F", "Idate": "%F", "Ihours": "%FT%H%:z", "Iminutes": "%FT%R%:z", "Iseconds": "%FT%T%:z", "Ins": "%FT%T,%N%:z",
	"rfc-3339date": "%F", "rfc-3339seconds": "%F %T%:z", "rfc-3339ns": "%F %T.%N%:z", "Is": "%FT%T%:z",
}

func date(c *tool.Call) error {
	if err := c.CheckZone(); err != nil && !c.Has("u") {
		return err
	}
	if err := c.Expect(0, 1); err != nil {
		return err
	}
	when, err := chosenTime(c)
	if err != nil {
		return err
	}
	style := c.Last("I", "R", "rfc-3339")
	format, known := dateStyles[style.Name+style.Value]
	if !known {
		return tool.Problem("invalid precision %s", style.Value)
	}
	if len(c.Operands) > 0 {
		format, known = strings.CutPrefix(c.Operands[0], "+")
		if !known {
			return tool.Problem("invalid format %s: it must start with +, and the clock cannot be set", format)
		}
	}
	c.PrintLine(tool.FormatTime(when, format))
	return nil
}

// chosenTime is now, or what the options -r and -d of date and touch say.
func chosenTime(c *tool.Call) (time.Time, error) {
	when := time.Now().UTC()
	if c.Has("r") {
		like, err := c.Stat(c.Value("r", ""), true)
		if err != nil {
			return when, tool.About(like.Name, err)
		}
		when = time.Unix(0, like.Mtime).UTC()
	}
	if c.Has("d") {
		return tool.ParseDate(c.Value("d", ""), when)
	}
	return when, nil
}

// parseStamp reads the [[CC]YY]MMDDhhmm[.ss] of touch -t.
func parseStamp(text string, now time.Time) (time.Time, error) {
	digits, seconds, _ := strings.Cut(text, ".")
	if len(digits) == 8 {
		digits = now.Format("2006") + digits
	}
	layout := "200601021504"
	if len(digits) == 10 {
		layout = layout[2:]
	}
	when, err := time.ParseInLocation(layout+"05", digits+cmp.Or(seconds, "00"), time.UTC)
	if err != nil {
		return when, tool.Problem("invalid date format %s", text)
	}
	return when, nil
}
