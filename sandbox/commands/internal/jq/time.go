package jq

import (
	"math"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

var timeBuiltins = map[string]native{
	"now/0":           simple(func(*machine, any) any { return float64(time.Now().UnixMicro()) / 1e6 }),
	"gmtime/0":        gmtime,
	"localtime/0":     local(gmtime),
	"strftime/1":      strftime("strftime/1"),
	"strflocaltime/1": local(strftime("strflocaltime/1")),
	"strptime/1":      strptime,
	"mktime/0": only("mktime requires array inputs", func(m *machine, parts *array, _ []any) (any, error) {
		t, ok := m.joinTime(parts)
		if !ok {
			return nil, throw("mktime requires parsed datetime inputs")
		}
		return float64(t.Unix()), nil
	}),
}

// local makes a builtin for local time of one for UTC, which is the only zone.
func local(f native) native {
	return func(m *machine, v any, args []any) (any, error) {
		meter.Check(m.call.CheckZone())
		return f(m, v, args)
	}
}

const maxSeconds = 1 << 55 // about a billion years

func gmtime(m *machine, v any, _ []any) (any, error) {
	seconds, ok := toNumber(v)
	if !ok {
		return nil, throw("gmtime() requires numeric inputs")
	} else if math.IsNaN(seconds) || math.Abs(seconds) > maxSeconds {
		return nil, throw("error converting number of seconds since epoch to datetime")
	}
	return m.splitTime(time.Unix(int64(seconds), 0).UTC(), seconds-math.Floor(seconds)), nil
}

// splitTime returns the fields of C's struct tm, but with the whole year.
func (m *machine) splitTime(t time.Time, fraction float64) *array {
	return m.arrayOf(float64(t.Year()), float64(t.Month()-1), float64(t.Day()), float64(t.Hour()), float64(t.Minute()),
		float64(t.Second())+fraction, float64(t.Weekday()), float64(t.YearDay()-1))
}

func (m *machine) joinTime(v any) (time.Time, bool) {
	parts, ok := v.(*array)
	if !ok {
		return time.Time{}, false
	}
	var fields [8]int
	for i, part := range parts.view(m)[:min(len(parts.view(m)), len(fields))] {
		n, ok := toNumber(part)
		if !ok || isNaN(part) {
			return time.Time{}, false
		}
		fields[i] = toInt(n)
	}
	return time.Date(fields[0], time.Month(fields[1]+1), fields[2], fields[3], fields[4], fields[5], 0, time.UTC), true
}

func strftime(name string) native {
	return func(m *machine, v any, args []any) (_ any, err error) {
		if typeOf(v) == numberType {
			v, err = gmtime(m, v, nil)
			if err != nil {
				return nil, err
			}
		}
		t, ok := m.joinTime(v)
		if !ok {
			return nil, throw("%s requires parsed datetime inputs", name)
		}
		format, ok := args[0].(string)
		if !ok {
			return nil, throw("%s requires a string format", name)
		}
		return validText(m.FormatTime(t, format)), nil
	}
}

// strptime gives the fields as they are written, whatever the zone, as jq does.
func strptime(m *machine, v any, args []any) (any, error) {
	text, format, ok := pair[string](v, args[0])
	if !ok {
		return nil, throw("strptime/1 requires string inputs and arguments")
	}
	t, err := timefmt.ParseInLocation(text, format, time.UTC)
	if err != nil {
		return nil, throw(`date "%s" does not match format "%s"`, text, format)
	}
	return m.splitTime(t, 0), nil
}
