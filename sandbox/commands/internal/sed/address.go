package sed

import (
	"errors"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// selects reports whether the command's addresses take in the current line.
func (m *Machine) selects(c *command, state *rangeState) (bool, error) {
	switch {
	case c.from == nil:
		return true, nil
	case c.to == nil:
		return m.matches(c.from)
	case !state.active:
		return m.openRange(c, state)
	case c.to.countsLines():
		state.active = m.line < state.last
		return m.line <= state.last || c.to.kind != '0', nil
	}
	ends, err := m.matches(c.to)
	state.active = !ends
	return true, err
}

func (a *address) countsLines() bool {
	return a.kind == '0' && a.step == 0 || a.kind == '+' || a.kind == '~'
}

func (m *Machine) openRange(c *command, state *rangeState) (bool, error) {
	if c.from.countsLines() {
		// The range opens once, even if its first line never reached this command.
		passed := c.to.kind == '0' && c.to.countsLines() && m.line > max(c.from.line, c.to.line)
		if state.closed || c.from.line == 0 || m.line < c.from.line || passed {
			return false, nil
		}
		state.closed = true
	} else if starts, err := m.matches(c.from); !starts || err != nil {
		return false, err
	}
	switch n := c.to.line; {
	case c.to.kind == '/':
		state.active = true
		return true, nil
	case !c.to.countsLines():
		ends, err := m.matches(c.to)
		state.active = !ends
		return true, err
	case c.to.kind == '+':
		state.last = m.line + n
	case c.to.kind == '~' && n > 0:
		state.last = m.line + n - m.line%n
	default:
		state.last = n
	}
	state.active = m.line < state.last
	return true, nil
}

func (m *Machine) matches(a *address) (bool, error) {
	switch {
	case a.kind == '$':
		return m.in.AtEnd(), nil
	case a.kind == '/':
		re, err := m.regexp(a.re)
		if err != nil {
			return false, err
		}
		return re.Match(m.ctx, m.space.text)
	case a.step > 0:
		return m.line >= a.line && (m.line-a.line)%a.step == 0, nil
	}
	return m.line == a.line, nil
}

// regexp returns re, or for nil the last one used.
func (m *Machine) regexp(re *posixre.Regexp) (*posixre.Regexp, error) {
	if re != nil {
		m.lastRE = re
	} else if m.lastRE == nil {
		return nil, errors.New("no previous regular expression")
	}
	return m.lastRE, nil
}
