package patch

import (
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A job is one diff on its way into one file.
type job struct {
	*patcher
	*diff
	source, target *file // which differ in a rename or a copy
	editor         *editor

	reversed   bool
	trusted    bool // the direction is settled
	skipped    bool
	redundant  bool // and not worth a reject file
	mismatched bool // a hunk did not fit exactly
	failed     int
	rejects    strings.Builder
}

func (p *patcher) apply(d *diff) (err error) {
	j := &job{patcher: p, diff: d, trusted: p.Has("f"), reversed: p.Has("R")}
	if d.startsCommit || !d.git {
		clear(p.before)
		clear(p.displaced)
	}
	if d.crlf {
		p.say("(Stripping trailing CRs from patch; use --binary to disable.)\n")
	}
	found, err := j.findFiles()
	if err != nil {
		return err
	} else if !found {
		j.reportMissing()
		return nil
	}
	j.checkFiles()
	if !j.skipped {
		j.announce()
	}
	lines, _, err := p.split(j.source.text)
	if err != nil {
		return tool.About(j.source.name, err)
	}
	j.editor = &editor{ctx: p.Ctx, lines: lines, equal: identical}
	if p.Has("l") {
		j.editor.equal = similar
	}
	for i, h := range d.hunks {
		j.applyHunk(i+1, h)
		if err := p.Ctx.Err(); err != nil {
			return err
		}
	}
	return j.finish()
}

func (j *job) turn() {
	j.reverse()
	j.reversed = !j.reversed
}

func (j *job) findFiles() (found bool, err error) {
	from, to := j.names(j.diff)
	if from == "" {
		return false, nil
	}
	j.target, err = j.read(to)
	j.source = j.target
	if err != nil || from == to {
		return true, err
	}
	j.source = j.displaced[from]
	if j.copies {
		j.source = j.before[from]
	}
	if j.source == nil {
		j.source, err = j.read(from)
	}
	if err == nil && !j.source.exists && j.renames { // it may have been renamed already
		j.source = j.target
	}
	return err == nil && j.source.exists, err
}

func (j *job) reportMissing() {
	j.Status = statusRejected
	j.say("can't find file to patch at input line %d\n", j.line)
	if j.Has("p") {
		j.say("Perhaps you used the wrong -p or --strip option?\n")
	} else {
		j.say("Perhaps you should have used the -p or --strip option?\n")
	}
	if rule := strings.Repeat("-", 26) + "\n"; len(j.leadIn) > 0 {
		j.complain("The text leading up to this was:\n%s|%s%s", rule, strings.Join(j.leadIn, "|"), rule)
	}
	if j.Has("f", "t") {
		j.complain("No file to patch.  Skipping patch.\n")
	} else {
		j.complain("File to patch: \nSkip this patch? [y] \n")
		j.say("Skipping patch.\n")
	}
	if count := len(j.hunks); count > 0 {
		j.complain("%d out of %d hunk%s ignored\n", count, count, plural(count))
	}
}

// checkFiles skips a diff that is not for a file of this kind, or in this state.
func (j *job) checkFiles() {
	f, name, kind := j.source, j.show(j.source.name), max(j.old.mode, j.new.mode)&typeBits
	refuse := func(complaint string) {
		j.complain("File %s%s\n", name, complaint)
		j.skipped, j.Status = true, statusRejected
	}
	question := func(action, state string) {
		when := ""
		if j.reversed {
			when = ", when reversed,"
		}
		if j.shouldTurn(fmt.Sprintf("The next patch%s would %s the file %s,\nwhich %s!", when, action, name, state)) {
			j.turn()
		}
		j.trusted, j.redundant = true, j.skipped
	}
	switch {
	case j.binary:
		refuse(": git binary diffs are not supported.")
	case kind != 0 && kind != regularType && kind != symlinkType:
		refuse(": submodules are not supported.")
	case f.exists && kind == symlinkType && f.mode&fs.ModeSymlink == 0:
		refuse(" is not a symbolic link -- refusing to patch")
	case f.exists && kind != symlinkType && !f.mode.IsRegular():
		refuse(" is not a regular file -- refusing to patch")
	case j.old.absent && f.text != "":
		question("create", "already exists")
	case j.new.absent && !f.exists:
		question("delete", "does not exist")
	case f.exists && f.text == "" && len(j.hunks) > 0 && j.hunks[0].new == span{1, 0} && !j.new.absent:
		question("empty out", "is already empty")
	case j.target != f && j.target.exists && !j.renamed[j.target.name]:
		refuse(" would replace " + j.show(j.target.name) + " -- refusing to patch")
	}
}

// shouldTurn decides whether to apply the other way round a diff that looks as if it were applied.
func (j *job) shouldTurn(reason string) bool {
	switch {
	case j.Has("N"):
		j.complain("%s  Skipping patch.\n", reason)
	case j.Has("f"):
		j.say("%s  Applying it anyway.\n", reason)
		return false
	case j.Has("t") && j.reversed:
		j.complain("%s  Ignoring -R.\n", reason)
		return true
	case j.Has("t"):
		j.complain("%s  Assuming -R.\n", reason)
		return true
	default:
		question := "Assume"
		if j.reversed {
			question = "Ignore"
		}
		j.complain("%s  %s -R? [n] \nApply anyway? [n] \n", reason, question)
		j.say("Skipping patch.\n")
	}
	j.skipped, j.Status = true, statusRejected
	return false
}

func (j *job) announce() {
	verb, kind, name, origin := "patching", "file", j.Value("o", j.target.name), ""
	if j.Has("dry-run") {
		verb = "checking"
	}
	if max(j.old.mode, j.new.mode)&typeBits == symlinkType {
		kind = "symbolic link"
	}
	switch {
	case j.renames && j.source == j.target && len(j.Operands) == 0:
		origin = " (already renamed from " + j.strip(j.old.name) + ")"
	case j.renames && j.source != j.target:
		origin = " (renamed from " + j.source.name + ")"
	case j.copies && j.source != j.target:
		origin = " (copied from " + j.source.name + ")"
	case name != j.source.name:
		origin = " (read from " + j.source.name + ")"
	}
	j.say("%s %s %s%s\n", verb, kind, j.show(name), j.Escape(origin, ""))
}

// place finds a hunk with the least fuzz. If the first fits only in reverse, the diff was probably applied before.
func (j *job) place(h *hunk, first bool) (at, fuzz int) {
	before, after := h.context()
	for fuzz := range min(j.Int("F", defaultFuzz), max(before, after)) + 1 {
		at := j.editor.locate(h, fuzz)
		j.mismatched = j.mismatched || at == 0
		if at > 0 {
			return at, fuzz
		} else if !first || j.trusted {
			continue
		}
		h.reverse()
		at = j.editor.locate(h, fuzz)
		h.reverse()
		if at == 0 {
			continue
		}
		reason := "Reversed (or previously applied) patch detected!"
		if j.reversed {
			reason = "Unreversed patch detected!"
		}
		if !j.shouldTurn(reason) {
			break
		}
		j.turn()
		return at, fuzz
	}
	return 0, 0
}

func (j *job) applyHunk(number int, h *hunk) {
	e, at, fuzz := j.editor, 0, 0
	if !j.skipped {
		at, fuzz = j.place(h, number == 1)
	}
	growth, clobbers := e.growth, j.old.absent && len(e.lines) > 0
	if at == 0 || clobbers || !e.apply(h, at) {
		j.failed++
		j.mismatched = true
		h.writeTo(&j.rejects, growth)
		cause := ""
		if e.endingsDiffer(h) {
			cause = " (different line endings)"
		}
		if !j.skipped {
			j.say("Hunk #%d FAILED at %d%s.\n", number, h.old.first+growth, cause)
		}
		return
	}
	how := ""
	if fuzz > 0 {
		how = fmt.Sprintf(" with fuzz %d", fuzz)
	}
	if e.offset != 0 {
		how += fmt.Sprintf(" (offset %d line%s)", e.offset, plural(e.offset))
	}
	j.mismatched = j.mismatched || how != ""
	if how != "" || j.Has("verbose") {
		j.say("Hunk #%d succeeded at %d%s.\n", number, at+growth, how)
	}
}

// finish writes the result, with its backup and its rejects.
func (j *job) finish() error {
	c := j.newCommit()
	switch {
	case j.skipped:
	case j.Has("o"):
		j.output.WriteString(j.editor.result())
		j.hold(j.editor.out.Len())
	default:
		j.addResult(c)
	}
	if j.failed > 0 {
		j.addRejects(c)
	}
	return j.commit(c, j.target.name)
}

func (j *job) hold(bytes int) {
	j.held += bytes
	j.Reserve(j.held)
}

func (j *job) addResult(c *commit) {
	source, target, text, mode := j.source, j.target, j.editor.result(), j.source.mode
	if j.new.mode&typeBits == symlinkType {
		mode = fs.ModeSymlink | fs.ModePerm
	} else if j.new.mode != 0 && j.new.mode != j.old.mode {
		mode = fs.FileMode(j.new.mode) & fs.ModePerm
	}
	c.expect(target)
	backup := target.name + j.Value("z", ".orig")
	unwanted := j.Last("backup-if-mismatch", "no-backup-if-mismatch").Name == "no-backup-if-mismatch"
	if (j.Has("b") || j.mismatched && !unwanted) && !j.saved[backup] {
		j.saved[backup] = true
		if source.exists {
			c.put(backup, source.text, source.mode, source.mtime)
		} else {
			c.put(backup, "", source.mode, time.Now())
		}
	}
	if j.new.absent && text != "" {
		j.Status = statusRejected
		j.say("Not deleting file %s as content differs from patch\n", j.show(target.name))
	}
	switch {
	case text == "" && (j.new.absent || j.Has("E")):
		if target.exists {
			c.remove(target.name)
		}
	case j.failed == 0 || j.failed < len(j.hunks) || source != target || mode != source.mode:
		c.put(target.name, text, mode, time.Now())
	}
	if j.renames && source != target && j.displaced[source.name] == nil {
		c.expect(source)
		c.remove(source.name)
	}
	j.remember()
}

// remember keeps the old state of the target for the other diffs of a git commit.
func (j *job) remember() {
	name := j.target.name
	if !j.git || !j.target.exists || j.before[name] != nil || !j.sources[name] {
		return
	}
	j.before[name] = j.target
	if j.source != j.target {
		j.displaced[name] = j.target
	}
	j.hold(len(j.target.text))
}

func (j *job) addRejects(c *commit) {
	j.Status = statusRejected
	outcome := "FAILED"
	if j.skipped {
		outcome = "ignored"
	}
	j.complain("%d out of %d hunk%s %s", j.failed, len(j.hunks), plural(len(j.hunks)), outcome)
	name := j.Value("r", j.target.name+".rej")
	if j.Has("dry-run") || name == "-" || j.redundant {
		j.complain("\n")
		return
	}
	j.complain(" -- saving rejects to file %s\n", j.show(name))
	label := func(s side) string {
		if name := j.strip(s.name); name != "" {
			return name + s.stamp
		}
		return devNull
	}
	j.reject[name] += fmt.Sprintf("--- %s\n+++ %s\n%s", label(j.old), label(j.new), &j.rejects)
	if !j.Has("r") {
		c.put(name, j.reject[name], 0o666&^j.Umask, time.Now())
	}
}
