package awk

import (
	"bufio"
	"io/fs"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

const suffixVariable = "INPLACE_SUFFIX"

// An edit collects the next content of a file under -i inplace. If the program fails, the file stays as it was.
type edit struct {
	meter   *meter.Meter
	name    string
	mode    fs.FileMode
	content string
}

func (e *edit) Write(data []byte) (int, error) {
	if len(e.content)+len(data) > meter.MaxString {
		return 0, tool.TooLarge("a file that is edited in place", meter.MaxString)
	}
	e.content = e.meter.Concat(e.content, string(data))
	return len(data), nil
}

func (m *machine) startEditing(name string) {
	info := tool.RegularFile(m.file.Reader)
	if info == nil {
		meter.Halt(tool.Problem("cannot edit %s: not a regular file", name))
	}
	m.edited = &edit{meter: &m.Meter, name: name, mode: info.Mode()}
	m.stdout.out = bufio.NewWriterSize(m.edited, tool.OutputBufferSize)
}

func (m *machine) endEditing() {
	e := m.edited
	if e == nil {
		return
	}
	meter.Check(m.stdout.flush())
	m.edited, m.stdout.out = nil, m.call.Out
	suffix := m.str(m.variable(suffixVariable).value)
	meter.Check(m.call.Replace(e.name, func(file *memvfs.File) error {
		if _, err := file.Write(meter.Bytes(e.content)); err != nil {
			return tool.About(e.name, err)
		}
		if err := file.Chmod(e.mode); err != nil || suffix == "" {
			return err
		}
		return tool.About(e.name, m.call.FS.Rename(e.name, e.name+suffix))
	}))
}
