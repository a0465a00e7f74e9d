package commands

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var dateUtility = tool.Utility{Run: date, Usage: "[+FORMAT]",
	Flags: "d|date= I|iso-8601? r|reference= R|rfc-email u|utc|universal rfc-3339="}

const fullTime = "%F %T.%N %z"

var dateStyles = map[string]string{
	"": "%a %b %e %T %Z %Y", "R": "%a, %d %b %Y %T %z",
	"I": "%F", "Idate": "%F", "Ihours": "%FT%H%:z", "Iminutes": "%FT%R%:z", "Iseconds": "%FT%T%:z", "Ins": "%FT%T,%N%:z",
	"rfc-3339date": "%F", "rfc-3339seconds": "%F %T%:z", "rfc-3339ns": "%F %T.%N%:z", "Is": "%FT%T%:z",
}

func date(c *tool.Call) error {
	if zone := c.Getenv("TZ"); !c.Has("u") && !slices.Contains([]string{"", "UTC", "UTC0", "Etc/UTC"}, zone) {
		return tool.Problem("unsupported time zone %s: there is only UTC", zone)
	}
	when, err := chosenTime(c)
	err = cmp.Or(err, c.Expect(0, 1))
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
	c.PrintLine(formatTime(when, format))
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
		return parseDate(c.Value("d", ""), when)
	}
	return when, nil
}

var timeDirective = regexp.MustCompile(`%[-_0^#]*(\d*):*.`)

// formatTime is strftime in UTC. The library lacks %N and %q, and has %f, %v and %+ beside.
func formatTime(t time.Time, format string) string {
	t = t.UTC()
	return timeDirective.ReplaceAllStringFunc(format, func(directive string) string {
		switch directive[len(directive)-1] {
		case 'N':
			digits, _ := strconv.ParseUint(timeDirective.FindStringSubmatch(directive)[1], 10, 6)
			return fmt.Sprintf("%09d%064d", t.Nanosecond(), 0)[:cmp.Or(digits, 9)]
		case 'q':
			return strconv.Itoa(int(t.Month()+2) / 3)
		case 'f', 'v', '+':
			return directive
		}
		return timefmt.Format(t, directive)
	})
}

var (
	epochDate = regexp.MustCompile(`^@(-?\d{1,11})(?:\.(\d{1,9}))?$`)
	// relativeDate matches one item such as "2 days ago", "+1 hour", "next week" or "yesterday".
	relativeDate = regexp.MustCompile(`(?i)(?:^| )(?:(?:([-+]? ?\d{1,9}|next|last) ?)?` +
		`(sec|second|min|minute|hour|day|week|fortnight|month|year)s?( ago)?|(now|today|yesterday|tomorrow))\b`)
	dateUnits = map[string]struct{ months, days, seconds int }{
		"sec": {0, 0, 1}, "second": {0, 0, 1}, "min": {0, 0, 60}, "minute": {0, 0, 60}, "hour": {0, 0, 3600},
		"day": {0, 1, 0}, "week": {0, 7, 0}, "fortnight": {0, 14, 0}, "month": {1, 0, 0}, "year": {12, 0, 0},
		"yesterday": {0, -1, 0}, "tomorrow": {0, 1, 0},
	}
)

// parseDate reads a date, items relative to it, or both. What is left out comes from now.
func parseDate(text string, now time.Time) (time.Time, error) {
	rest := strings.Join(strings.Fields(text), " ")
	if m := epochDate.FindStringSubmatch(rest); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		nanos, _ := strconv.Atoi((m[2] + "000000000")[:9])
		return time.Unix(seconds, int64(reverseIf(m[1][0] == '-', nanos))).UTC(), nil
	}
	items := relativeDate.FindAllStringSubmatch(strings.ToLower(rest), -1)
	when, ok := now, true
	rest = strings.TrimSpace(relativeDate.ReplaceAllString(rest, ""))
	if rest != "" || items == nil {
		when, ok = parseAbsolute(rest, now)
	}
	if !ok {
		return when, tool.Problem("invalid or unsupported date %s", text)
	}
	for _, m := range items {
		n, _ := strconv.Atoi(strings.NewReplacer(" ", "", "next", "1", "last", "-1").Replace(cmp.Or(m[1], "1")))
		unit, n := dateUnits[m[2]+m[4]], reverseIf(m[3] != "", n)
		when = when.AddDate(0, n*unit.months, n*unit.days)
		when = time.Unix(when.Unix()+int64(n*unit.seconds), int64(when.Nanosecond())).UTC()
	}
	return when, nil
}

func parseAbsolute(text string, now time.Time) (time.Time, bool) {
	if text == "" || strings.IndexByte(text, ':') == len(tool.LeadingDigits(text)) { // a time of day
		text = strings.TrimSpace(now.Format(time.DateOnly) + " " + text)
	}
	for _, zone := range []string{" UTC", " GMT"} { // the only names that are known without a database
		text = strings.Replace(text, zone, "", 1)
	}
	layouts := []string{time.ANSIC}
	for _, day := range []string{"2006-1-2", "2006/1/2", "1/2/2006", "20060102", "Jan 2 2006", "Jan 2, 2006",
		"January 2 2006", "January 2, 2006", "2 Jan 2006", "2 January 2006", "Mon, 2 Jan 2006"} {
		layouts = append(layouts, day)
		for _, clock := range []string{" 15:04", " 15:04:05", "T15:04", "T15:04:05"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700"} {
				layouts = append(layouts, day+clock+zone)
			}
		}
	}
	for _, layout := range layouts {
		if when, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return when.UTC(), true
		}
	}
	return now, false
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
