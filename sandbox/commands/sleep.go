package commands

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// parseInterval adds up times such as 1.5 and 2m.
func parseInterval(texts ...string) (time.Duration, error) {
	var seconds float64
	for _, text := range texts {
		number := strings.TrimRight(text, "smhd")
		unit, known := map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[text[len(number):]]
		n, err := strconv.ParseFloat(number, 64)
		if valid := err == nil && known && n >= 0; !valid {
			return 0, tool.Problem("invalid time interval %s", text)
		}
		seconds += n * unit
	}
	const century = 100 * 365 * 86400
	return time.Duration(min(seconds, century) * float64(time.Second)), nil
}

var sleepUtility = tool.Utility{Run: sleep, Usage: "NUMBER[smhd]..."}

func sleep(c *tool.Call) error {
	if err := c.Expect(1, len(c.Operands)); err != nil {
		return err
	}
	interval, err := parseInterval(c.Operands...)
	if err != nil {
		return err
	}
	select {
	case <-c.Ctx.Done():
	case <-time.After(interval):
	}
	return nil
}

var timeoutUtility = tool.Utility{Run: timeout, Usage: "NUMBER[smhd] COMMAND [ARG]...", Ordered: true, Trouble: statusNotRun,
	Flags: "k|kill-after= s|signal= foreground preserve-status"}

const statusTimedOut = 124

// signalStatus is the status of a process that a signal ended.
var signalStatus = map[string]int{"HUP": 129, "1": 129, "INT": 130, "2": 130, "KILL": 137, "9": 137, "TERM": 143, "15": 143}

// timeout has no use for the time of -k, as no command outlasts its signal.
func timeout(c *tool.Call) error {
	if err := c.Expect(2, len(c.Operands)); err != nil {
		return err
	}
	limit, err := parseInterval(c.Operands[0])
	if err != nil {
		return err
	}
	_, err = parseInterval(c.Values("k")...)
	if err != nil {
		return err
	}
	signal := c.Value("s", "TERM")
	killed := signalStatus[strings.TrimPrefix(strings.ToUpper(signal), "SIG")]
	if killed == 0 {
		return tool.Problem("unsupported option %s", "--signal="+signal)
	}
	ctx := c.Ctx
	if limit > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	c.Status = c.RunChild(ctx, c.Child(c.Operands[1:]...))
	if ctx.Err() != nil {
		c.Status = statusTimedOut
		if c.Has("preserve-status") || killed == sandbox.StatusKilled {
			c.Status = killed
		}
	}
	return nil
}
