package tool

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
	"github.com/vfsmirror/vfsmirror/internal/lazy"
)

const FullTime = "%F %T.%N %z"

// CheckZone fails if TZ asks for a local time other than UTC.
func (c *Call) CheckZone() error {
	if zone := c.Getenv("TZ"); !slices.Contains([]string{"", "UTC", "UTC0", "Etc/UTC"}, zone) {
		return Problem("unsupported time zone %s: there is only UTC", zone)
	}
	return nil
}

var timeDirective = lazy.Regexp(`%[-_0^#]*(\d*):*.`)

// FormatTime is strftime in UTC. The library lacks %N and %q, and has %f, %v and %+ beside.
func FormatTime(t time.Time, format string) string {
	t = t.UTC()
	return timeDirective().ReplaceAllStringFunc(format, func(directive string) string {
		switch directive[len(directive)-1] {
		case 'N':
			digits, _ := strconv.ParseUint(timeDirective().FindStringSubmatch(directive)[1], 10, 6)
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
	epochDate = lazy.Regexp(`^@(-?\d{1,11})(?:\.(\d{1,9}))?$`)
	// relativeDate matches one item such as "2 days ago", "+1 hour", "next week" or "yesterday".
	relativeDate = lazy.Regexp(`(?i)(?:^| )(?:(?:([-+]? ?\d{1,9}|next|last) ?)?` +
		`(sec|second|min|minute|hour|day|week|fortnight|month|year)s?( ago)?|(now|today|yesterday|tomorrow))\b`)
	weekdayDate = lazy.Regexp(`(?i)^(last |next |this )?(sun|mon|tue|wed|thu|fri|sat)(?:day|sday|nesday|rsday|urday)?$`)
	dateUnits   = map[string]struct{ months, days, seconds int }{
		"sec": {0, 0, 1}, "second": {0, 0, 1}, "min": {0, 0, 60}, "minute": {0, 0, 60}, "hour": {0, 0, 3600},
		"day": {0, 1, 0}, "week": {0, 7, 0}, "fortnight": {0, 14, 0}, "month": {1, 0, 0}, "year": {12, 0, 0},
		"yesterday": {0, -1, 0}, "tomorrow": {0, 1, 0},
	}
)

// ParseDate reads a date, items relative to it, or both. What is left out comes from now.
func ParseDate(text string, now time.Time) (time.Time, error) {
	rest := strings.Join(strings.Fields(text), " ")
	if m := epochDate().FindStringSubmatch(rest); m != nil {
		seconds, _ := strconv.ParseInt(m[1], 10, 64)
		nanos, _ := strconv.Atoi((m[2] + "000000000")[:9])
		return time.Unix(seconds, int64(ReverseIf(m[1][0] == '-', nanos))).UTC(), nil
	}
	items := relativeDate().FindAllStringSubmatch(strings.ToLower(rest), -1)
	when, ok := now, true
	rest = strings.TrimSpace(relativeDate().ReplaceAllString(rest, ""))
	if rest != "" || items == nil {
		when, ok = parseAbsolute(rest, now)
	}
	if !ok {
		return when, Problem("invalid or unsupported date %s", text)
	}
	for _, m := range items {
		n, _ := strconv.Atoi(strings.NewReplacer(" ", "", "next", "1", "last", "-1").Replace(cmp.Or(m[1], "1")))
		unit, n := dateUnits[m[2]+m[4]], ReverseIf(m[3] != "", n)
		when = when.AddDate(0, n*unit.months, n*unit.days)
		when = time.Unix(when.Unix()+int64(n*unit.seconds), int64(when.Nanosecond())).UTC()
	}
	return when, nil
}

func parseAbsolute(text string, now time.Time) (time.Time, bool) {
	if m := weekdayDate().FindStringSubmatch(strings.ToLower(text)); m != nil {
		days := (strings.Index("sunmontuewedthufrisat", m[2])/3 - int(now.Weekday()) + 7) % 7
		if m[1] == "last " {
			days -= 7
		} else if m[1] == "next " && days == 0 {
			days = 7
		}
		return time.Date(now.Year(), now.Month(), now.Day()+days, 0, 0, 0, 0, time.UTC), true
	}
	if text == "" || strings.IndexByte(text, ':') == len(LeadingDigits(text)) { // a time of day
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
