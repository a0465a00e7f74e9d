package shell

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// loop runs body for as long as next says.
func (sh *shell) loop(next func() bool, body syntax.List) {
	sh.loops++
	defer func() { sh.loops-- }()
	status := 0
	for more := true; more && !sh.options[noExec]; {
		kind := sh.catch(jumpBreak|jumpContinue, func() {
			sh.step()
			defer sh.unreserve(sh.scratch)
			more = next()
			if more {
				sh.list(body)
				status = sh.status
			}
		})
		if kind == 0 {
			continue
		}
		status = sh.status
		sh.jump.levels--
		if sh.jump.levels > 0 {
			sh.leave(kind, status)
		}
		more = kind == jumpContinue
	}
	sh.status = status
}

func (sh *shell) forLoop(c *syntax.For) {
	sh.line = c.Line
	if !syntax.IsName(c.Name) {
		sh.status = sh.errorf("`%s': not a valid identifier", c.Name)
		return
	}
	items := sh.fields(c.Words...)
	if c.Select {
		sh.selectLoop(c, items)
		return
	}
	assigned := true
	sh.loop(func() bool {
		if len(items) == 0 {
			return false
		}
		sh.begin(c, c.Line)
		sh.trace(c.Head)
		assigned = sh.attempt(func() { sh.setLoopVariable(c.Name, items[0]) })
		items = items[1:]
		return assigned
	}, c.Body)
	if !assigned {
		sh.status = 1
	}
}

// setLoopVariable points a reference at each item in turn, and gives any other variable the item.
func (sh *shell) setLoopVariable(name, item string) {
	if v := sh.find(name); v != nil && v.attrs&nameRef != 0 {
		sh.storeSettled(reference{name: name}, item)
	} else {
		sh.set(name, item)
	}
}

func (sh *shell) arithmeticLoop(c *syntax.ArithmeticFor) {
	failed := false
	value := func(expression *syntax.Word) (n int64) {
		if strings.TrimSpace(expression.Text) == "" {
			return 1
		}
		sh.begin(c, c.Line)
		n, ok := sh.tryArithmetic(expression)
		failed = !ok
		return n
	}
	advance := c.Init
	sh.loop(func() bool {
		value(advance)
		advance = c.Step
		return !failed && value(c.Condition) != 0
	}, c.Body)
	if failed {
		sh.status = 1
	}
}

// selectLoop lists its items one to a line, as there is no terminal to fit columns to.
func (sh *shell) selectLoop(c *syntax.For, items []string) {
	ended, reply := false, ""
	sh.loop(func() bool {
		for asked := false; len(items) > 0 && (!asked || reply == ""); asked = true {
			sh.showMenu(items, reply == "")
			ended = sh.callBuiltin("read", nil) != 0
			if ended {
				sh.print("\n")
				return false
			}
			reply = sh.get("REPLY")
		}
		choice := ""
		n, _ := strconv.Atoi(strings.TrimSpace(reply))
		if n >= 1 && n <= len(items) {
			choice = items[n-1]
		}
		sh.set(c.Name, choice)
		return len(items) > 0
	}, c.Body)
	if ended {
		sh.status = 1
	}
}

func (sh *shell) showMenu(items []string, whole bool) {
	var menu []byte
	for i := 0; whole && i < len(items); i++ {
		menu = fmt.Appendf(menu, "%*d) %s\n", len(strconv.Itoa(len(items))), i+1, items[i])
	}
	question, ok := sh.load(reference{name: "PS3"})
	if !ok {
		question = "#? "
	}
	_, _ = sh.writer(2).Write(append(menu, question...)) // the answer is read anyway
}
