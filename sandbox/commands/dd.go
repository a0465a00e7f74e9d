package commands

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var ddUtility = tool.Utility{Run: dd, Usage: "[if=FILE] [of=FILE] [bs=N] [count=N] [skip=N] [seek=N] [conv=...] [status=none]"}

// ddWords are the values that each list of dd may have.
var ddWords = map[string]string{
	"conv":   "fdatasync fsync lcase notrunc sync ucase",
	"iflag":  "count_bytes fullblock skip_bytes",
	"oflag":  "append seek_bytes",
	"status": "none noxfer progress",
}

// blockCopier is a run of dd.
type blockCopier struct {
	*tool.Call
	files   map[string]string // if and of
	numbers map[string]int64
	words   map[string]bool

	whole, partial, written int64
}

func dd(c *tool.Call) error {
	d := &blockCopier{Call: c, files: map[string]string{"if": "-"}, words: map[string]bool{}}
	d.numbers = map[string]int64{"bs": 512, "count": -1, "skip": 0, "seek": 0}
	for _, operand := range c.Operands {
		if err := d.set(operand); err != nil {
			return err
		}
	}
	if d.numbers["bs"] == 0 {
		return errors.New("the block size must be at least 1")
	}
	if d.numbers["bs"] > tool.MaxBuffered {
		return tool.TooLarge("a block", tool.MaxBuffered)
	}
	started := time.Now()
	err := c.WithInput(d.files["if"], func(in *tool.Input) error {
		if err := d.skip(in); err != nil {
			return err
		}
		name, toFile := d.files["of"]
		if !toFile {
			return d.toStdout(in)
		}
		return tool.About(name, d.toFile(in, name))
	})
	if err == nil && (d.words["fsync"] || d.words["fdatasync"]) {
		err = c.FS.Flush(c.Ctx)
	}
	c.Flush()
	if err == nil && !d.words["none"] && !c.Stopped() {
		fmt.Fprintf(c.Stderr, "%d+%d records in\n%[1]d+%[2]d records out\n", d.whole, d.partial)
		if !d.words["noxfer"] {
			fmt.Fprintf(c.Stderr, "%d bytes copied, %.6f s\n", d.written, time.Since(started).Seconds())
		}
	}
	return err
}

func (d *blockCopier) set(operand string) (err error) {
	name, value, _ := strings.Cut(operand, "=")
	_, isNumber := d.numbers[name]
	switch {
	case name == "if" || name == "of":
		d.files[name] = value
	case isNumber:
		d.numbers[name], err = tool.ParseSize(strings.TrimSuffix(value, "c"))
		d.words[name+"_bytes"] = d.words[name+"_bytes"] || strings.HasSuffix(value, "B")
	default:
		for word := range strings.SplitSeq(value, ",") {
			if !slices.Contains(strings.Fields(ddWords[name]), word) {
				return tool.Problem("unsupported operand %s", name+"="+word)
			}
			d.words[word] = true
		}
	}
	return err
}

// bytes returns count, skip or seek in bytes.
func (d *blockCopier) bytes(name string) int64 {
	if d.words[name+"_bytes"] {
		return d.numbers[name]
	}
	return min(d.numbers[name], math.MaxInt64/2/d.numbers["bs"]) * d.numbers["bs"]
}

func (d *blockCopier) skip(in *tool.Input) (err error) {
	if in.File != nil {
		_, err = in.File.Seek(d.bytes("skip"), io.SeekCurrent)
	} else {
		_, err = io.CopyN(io.Discard, in, d.bytes("skip"))
	}
	return tool.UnlessEOF(err)
}

func (d *blockCopier) toStdout(in *tool.Input) error {
	if d.bytes("seek") > 0 {
		return errors.New("seek= is only supported with of=")
	}
	return d.copy(d.Out, in)
}

func (d *blockCopier) toFile(in *tool.Input, name string) error {
	flag := os.O_WRONLY | os.O_CREATE
	if d.words["append"] {
		flag |= os.O_APPEND
	}
	out, err := d.FS.OpenFile(name, flag, 0o666&^d.Umask)
	if err != nil {
		return err
	}
	defer out.Close()
	if file, ok := out.(*memvfs.File); ok {
		if !d.words["notrunc"] {
			if err := file.Truncate(d.bytes("seek")); err != nil {
				return err
			}
		}
		if _, err := file.Seek(d.bytes("seek"), io.SeekStart); err != nil {
			return err
		}
	}
	buffered := bufio.NewWriterSize(out, tool.OutputBufferSize)
	if err := d.copy(buffered, in); err != nil {
		return err
	}
	return buffered.Flush()
}

// copy fills every block, as under iflag=fullblock, so that what a count gives does not depend on timing.
func (d *blockCopier) copy(out io.Writer, in io.Reader) error {
	if d.numbers["count"] >= 0 {
		in = io.LimitReader(in, d.bytes("count"))
	}
	d.Reserve(int(d.numbers["bs"]))
	if d.Stopped() {
		return nil
	}
	block := make([]byte, d.numbers["bs"])
	for {
		n, err := io.ReadFull(in, block)
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return tool.UnlessEOF(err)
		}
		if n == len(block) {
			d.whole++
		} else {
			d.partial++
		}
		if d.words["sync"] {
			clear(block[n:])
			n = len(block)
		}
		d.convertCase(block[:n])
		if _, err := out.Write(block[:n]); err != nil {
			return err
		}
		d.written += int64(n)
	}
}

func (d *blockCopier) convertCase(block []byte) {
	var other *posixre.CharClass
	switch {
	case d.words["ucase"]:
		other = posixre.Class("lower")
	case d.words["lcase"]:
		other = posixre.Class("upper")
	default:
		return
	}
	for i, b := range block {
		if other.Has(b) {
			block[i] ^= 'a' ^ 'A'
		}
	}
}
