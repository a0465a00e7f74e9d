package commands

import (
	"io"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A follower is the part of tail -f that prints what is added to files.
type follower struct {
	*tool.Call
	byName   bool
	interval time.Duration
	files    []*followed
	last     string // the name whose text was printed last
}

type followed struct {
	name   string
	in     *tool.Input // nil while there is no such file
	offset int64
}

func newFollower(c *tool.Call) (*follower, error) {
	how := c.Value("follow", "")
	if how != "" && how != "name" && how != "descriptor" {
		return nil, tool.Problem("invalid argument %s for --follow", how)
	}
	interval, err := parseInterval(c.Value("s", "0.02"))
	if err != nil {
		return nil, err
	}
	return &follower{Call: c, byName: c.Has("F") || how == "name", interval: max(interval, time.Millisecond)}, nil
}

// add follows a file from where its input has got to. A pipe has no more to give.
func (f *follower) add(in *tool.Input) error {
	f.last = in.Name
	offset, _, regular := in.Remaining()
	if !regular {
		return nil
	}
	own, err := f.Open(in.Name)
	if err == nil {
		f.files = append(f.files, &followed{in.Name, own, offset})
	}
	return err
}

func (f *follower) close() {
	for _, file := range f.files {
		if file.in != nil {
			file.in.Close()
		}
	}
}

func (f *follower) run() {
	for _, name := range f.Operands {
		known := slices.ContainsFunc(f.files, func(file *followed) bool { return file.name == name })
		if !known && name != "-" && f.Has("F", "retry") {
			f.files = append(f.files, &followed{name: name})
		}
	}
	ticker := time.NewTicker(f.interval)
	defer ticker.Stop()
	for len(f.files) > 0 && !f.Stopped() {
		for _, file := range f.files {
			f.printNew(file)
			if file.in == nil || f.byName && file.name != "-" {
				f.reopen(file)
			}
		}
		f.Flush()
		if _, err := f.Stdout.Write(nil); err != nil { // the reader has gone
			return
		}
		select {
		case <-f.Ctx.Done():
		case <-ticker.C:
		}
	}
}

func (f *follower) printNew(file *followed) {
	if file.in == nil {
		return
	}
	_, size, _ := file.in.Remaining()
	if size < file.offset {
		f.Note("%s: file truncated", file.name)
		file.offset = 0
	}
	if size == file.offset {
		return
	}
	if f.last != file.name && wantsHeadings(f.Call) {
		f.Printf("\n==> %s <==\n", file.in.Label())
	}
	f.last = file.name
	added := io.NewSectionReader(file.in.File, file.offset, size-file.offset)
	f.Report(tool.About(file.name, tool.CopyStream(f.Out, added)))
	file.offset = size
}

// reopen turns to the file that has the name now, if that is another.
func (f *follower) reopen(file *followed) {
	info, err := f.FS.Stat(file.name)
	if err != nil || !info.Mode().IsRegular() || file.in != nil && file.in.SameFile(info) {
		return
	}
	in, err := f.Open(file.name)
	if err != nil {
		return // it has gone again
	}
	if file.in != nil {
		f.printNew(file)
		file.in.Close()
	}
	f.Note("%s has appeared; following the new file", file.name)
	file.in, file.offset = in, 0
}
