package shell

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
)

func (sh *shell) wait(args []string) (status int) {
	flags, ids := sh.flags(args, "fnp:")
	if flags.has('p') {
		sh.remove(sh.mustReference(flags.value('p')))
	}
	report := func(t *task) int {
		if flags.has('p') {
			sh.storeNumber(sh.mustReference(flags.value('p')), int64(t.inbox.PID))
		}
		sh.forgetJob(t)
		return t.status
	}
	var tasks []*task
	for _, id := range ids {
		t := sh.findJob(id)
		switch {
		case !isNumber(id) && !strings.HasPrefix(id, "%"):
			status = sh.errorf("`%s': not a pid or valid job spec", id)
		case t == nil || t.parent != sh || flags.has('n') && t.number == 0:
			sh.errorf("pid %s is not a child of this shell", id)
			status = sandbox.StatusNotFound
		case flags.has('n'):
			tasks = append(tasks, t)
		default:
			status = report(sh.awaitAny(t))
		}
	}
	if len(ids) == 0 {
		tasks = slices.DeleteFunc(slices.Clone(sh.jobs), func(t *task) bool {
			return t.parent != sh || t.number == 0 && (flags.has('n') || t.inbox.PID != sh.lastJob)
		})
	}
	switch {
	case flags.has('n') && len(tasks) == 0:
		return sandbox.StatusNotFound
	case flags.has('n'):
		return report(sh.awaitAny(tasks...))
	case len(ids) == 0:
		for _, t := range tasks {
			sh.awaitAny(t)
		}
		sh.jobs = nil
	}
	return status
}

func (sh *shell) listedJobs() []*task {
	return slices.DeleteFunc(slices.Clone(sh.jobs), func(t *task) bool { return t.number == 0 })
}

// namedJobs returns the jobs that ids name, or all if there are no ids.
func (sh *shell) namedJobs(ids []string) (tasks []*task) {
	if len(ids) == 0 {
		return sh.listedJobs()
	}
	for _, id := range ids {
		t := sh.findJob(id)
		if t == nil || t.number == 0 {
			sh.abort("%s: no such job", id)
		}
		tasks = append(tasks, t)
	}
	return tasks
}

func (sh *shell) jobsBuiltin(args []string) int {
	flags, ids := sh.flags(args, "lprs")
	marks := map[*task]string{sh.findJob("%+"): "+", sh.findJob("%-"): "-"}
	var lines []string
	for _, t := range sh.namedJobs(ids) {
		ended := t.ended()
		switch {
		case flags.has('s') || flags.has('r') && ended: // no job is ever stopped
		case flags.has('p'):
			lines = append(lines, strconv.Itoa(t.inbox.PID))
		default:
			pid, state, command := "", "Running", sh.sourceText(t.command)+" &"
			if flags.has('l') {
				pid = strconv.Itoa(t.inbox.PID)
			}
			if ended {
				state, command = t.outcome(), strings.TrimSuffix(command, " &")
				sh.forgetJob(t)
			}
			lines = append(lines, fmt.Sprintf("[%d]%1s %s %-24s%s", t.number, marks[t], pid, state, command))
		}
	}
	return sh.printLines(lines)
}

func (t *task) outcome() string {
	switch {
	case t.inbox.Fatal() != 0:
		return "Terminated"
	case t.status != 0:
		return "Exit " + strconv.Itoa(t.status)
	}
	return "Done"
}

func (sh *shell) disown(args []string) int {
	flags, ids := sh.flags(args, "ahr")
	if len(ids) == 0 && !flags.has('a') && !flags.has('r') {
		ids = []string{"%+"}
	}
	for _, t := range sh.namedJobs(ids) {
		if !flags.has('h') {
			sh.jobs = slices.DeleteFunc(sh.jobs, func(other *task) bool { return other == t })
		}
	}
	return 0
}

func (sh *shell) kill(args []string) (status int) {
	name := "TERM"
	switch first := firstOr(args, ""); {
	case first == "-l" || first == "-L":
		return sh.listSignals(args[1:])
	case (first == "-s" || first == "-n") && len(args) > 1:
		name, args = args[1], args[2:]
	case strings.HasPrefix(first, "-") && first != "--":
		name, args = first[1:], args[1:]
	}
	args = withoutDashes(args)
	s, ok := parseSignal(name)
	switch {
	case !ok || s >= onDebug:
		return sh.errorf("%s: invalid signal specification", name)
	case slices.Contains([]string{"STOP", "TSTP", "TTIN", "TTOU"}, signalNames[s]):
		return sh.errorf("stopping a job with %s is not supported", s)
	case len(args) == 0:
		return sh.usage("usage: kill [-s SIGNAL | -SIGNAL] PID | JOB... or kill -l [SIGNAL]")
	}
	for _, id := range args {
		status |= sh.send(s, id)
	}
	sh.step()
	return status
}

// send reaches any shell that may write no more than this one, as a trap runs with the grants of its shell.
func (sh *shell) send(s signal, id string) int {
	pid, err := strconv.Atoi(strings.TrimPrefix(id, "-")) // a job ends with all that it started, as a group would
	if t := sh.findJob(id); t != nil {
		pid = t.inbox.PID
	} else if err != nil {
		return sh.errorf("%s: no such job", id)
	}
	if pid == 0 {
		for _, t := range sh.jobs {
			sh.send(s, strconv.Itoa(t.inbox.PID))
		}
		pid = sh.family.inbox.PID
	}
	to := sh.job.Table.Find(pid)
	if to == nil {
		return sh.errorf("(%s) - No such process", id)
	}
	for _, root := range to.Writable {
		if !slices.ContainsFunc(sh.inbox.Writable, func(ours string) bool { return memvfs.Within(root, ours) }) {
			return sh.errorf("(%s) - Operation not permitted", id)
		}
	}
	if s != 0 {
		to.Send(int(s))
	}
	return 0
}

func (sh *shell) listSignals(names []string) (status int) {
	if len(names) == 0 {
		var table []byte
		for s := onExit + 1; s.isReal(); s++ {
			table = fmt.Appendf(table, "%2d) %s%c", int(s), s, "\n\t\t\t\t"[s%5])
		}
		return sh.print(string(table) + "\n")
	}
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil && n > 128 { // an exit status
			name = strconv.Itoa(n - 128)
		}
		switch s, ok := parseSignal(name); {
		case !ok:
			status = sh.errorf("%s: invalid signal specification", name)
		case isNumber(name):
			status |= sh.print(signalNames[s] + "\n")
		default:
			status |= sh.print(strconv.Itoa(int(s)) + "\n")
		}
	}
	return status
}

func (sh *shell) trap(args []string) (status int) {
	flags, args := sh.flags(args, "lp")
	if flags.has('l') {
		return sh.listSignals(nil)
	}
	if flags.has('p') || len(args) == 0 {
		return sh.printTraps(args)
	}
	action := "-"
	_, startsWithSignal := parseSignal(args[0])
	switch {
	case startsWithSignal && (len(args) == 1 || isNumber(args[0])):
	case len(args) == 1:
		sh.misuse("usage: trap [-lp] [[ACTION] SIGNAL...]")
	default:
		action, args = args[0], args[1:]
	}
	sh.outerTraps = nil
	for _, name := range args {
		s, ok := parseSignal(name)
		if !ok {
			status = sh.errorf("%s: invalid signal specification", name)
			continue
		}
		sh.keep(int64(len(action) - len(sh.traps[s])))
		sh.setTrap(s, action)
	}
	return status
}

func (sh *shell) printTraps(names []string) (status int) {
	traps := sh.traps
	if sh.outerTraps != nil {
		traps = sh.outerTraps
	}
	if len(names) == 0 {
		names = signalNames
	}
	for _, name := range names {
		s, ok := parseSignal(name)
		if !ok {
			status = sh.errorf("%s: invalid signal specification", name)
		} else if action, ok := traps[s]; ok {
			status |= sh.print("trap -- " + quote.Single(action) + " " + s.String() + "\n")
		}
	}
	return status
}
