package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// readUntil reads up to limit bytes, or through the first delim, and no further. It may use buf.
func (sh *shell) readUntil(buf []byte, r io.Reader, delim byte, limit int) (line []byte, err error) {
	line = buf[:0]
	seeker, _ := r.(io.Seeker)
	size := 1
	if seeker != nil { // it can take back what is read too far
		size = 128
	}
	for len(line) < limit {
		if len(line)+size > cap(line) {
			sh.step()
			line = slices.Grow(line, max(size, len(line), 32))
			sh.reserve(int64(cap(line)))
		}
		chunk := line[len(line):][:min(size, limit-len(line))]
		n, err := io.ReadAtLeast(r, chunk, 1)
		if err != nil {
			return line, err
		}
		if end := bytes.IndexByte(chunk[:n], delim) + 1; end > 0 {
			if end < n {
				_, err = seeker.Seek(int64(end-n), io.SeekCurrent)
			}
			return line[:len(line)+end], err
		}
		line = line[:len(line)+n]
	}
	return line, nil
}

// readAll reads to the end, within the limit on memory.
func (sh *shell) readAll(r io.Reader) (string, error) {
	var all strings.Builder
	for buf := make([]byte, 512); ; {
		n, err := r.Read(buf)
		sh.step()
		sh.reserve(int64(n))
		all.Grow(n) // which doubles, where Write would add a quarter
		all.Write(buf[:n])
		if errors.Is(err, io.EOF) {
			return all.String(), nil
		} else if err != nil {
			return "", err
		}
		if n == len(buf) && n < 64<<10 {
			buf = make([]byte, 4*n)
		}
	}
}

// input returns the stream and the delimiter that the options -u and -d of read and mapfile name.
func (sh *shell) input(flags flags) (io.Reader, byte) {
	delim := byte('\n')
	if flags.has('d') {
		delim = (flags.value('d') + "\x00")[0]
	}
	fd := int(sh.count(flags.value('u')))
	if flags.has('u') && sh.fds[fd] == nil {
		sh.abort("%d: invalid file descriptor", fd)
	}
	return sh.reader(fd), delim
}

// count is the value of an option that cannot be negative, or 0 if there is none.
func (sh *shell) count(text string) int64 {
	n, ok := parseInteger(cmp.Or(text, "0"))
	if n < 0 || !ok {
		sh.abort("%s: invalid number", text)
	}
	return n
}

// wholeArray returns the variable that read -a or mapfile is to fill.
func (sh *shell) wholeArray(name string) string {
	array, v := sh.follow(sh.mustReference(name))
	if array.subscripted {
		sh.abort("`%s': not a valid identifier", name)
	}
	if v != nil && v.attrs&associative != 0 {
		sh.abort("%s: not an indexed array", array.name)
	}
	return array.name
}

// A record is a line of input, with a mark on each byte that a backslash protects.
type record struct {
	text      []byte
	protected []bool
}

func (sh *shell) read(args []string) int {
	flags, names := sh.flags(args, "rsea:d:i:n:N:p:t:u:")
	r, delim := sh.input(flags)
	if seconds := cmp.Or(flags.value('t'), sh.get("TMOUT")); seconds != "" {
		patience, err := time.ParseDuration(seconds + "s")
		switch {
		case err != nil || patience < 0:
			return sh.errorf("%s: invalid timeout specification", seconds)
		case patience > 0:
			ctx, cancel := context.WithTimeout(sh.ctx, patience)
			defer cancel()
			r = stream.Until(ctx, r)
		case flags.has('t'):
			return statusOf(stream.Ready(r))
		}
	}
	limit, ifs := math.MaxInt, sh.separators()
	if count := cmp.Or(flags.value('N'), flags.value('n')); count != "" {
		limit = int(min(sh.count(count), math.MaxInt32))
	}
	if flags.has('N') {
		delim, ifs = 0, separators{}
	}
	line, err := sh.readRecord(r, delim, limit, flags.has('r'))
	sh.step()
	late := errors.Is(err, context.DeadlineExceeded)
	if err != nil && !late && !errors.Is(err, io.EOF) {
		return sh.fail(err, "read error")
	}
	switch {
	case flags.has('a'):
		sh.setArray(sh.wholeArray(flags.value('a')), line.split(sh, ifs, math.MaxInt))
	case len(names) == 0:
		sh.set("REPLY", string(line.text))
	default:
		values := append(line.split(sh, ifs, len(names)), make([]string, len(names))...)
		for i, name := range names {
			sh.store(sh.mustReference(name), values[i])
		}
	}
	if late {
		return 128 + int(signalAlarm)
	}
	return statusOf(err == nil)
}

// readRecord reads up to limit characters, or through the first delim that no backslash protects.
func (sh *shell) readRecord(r io.Reader, delim byte, limit int, raw bool) (line record, err error) {
	multibyte := limit < math.MaxInt && host{sh}.UTF8()
	counted := 0 // the bytes of whole characters, which have been taken off limit
	for escaped := false; limit > 0 && err == nil; {
		sh.step()
		var chunk []byte
		chunk, err = sh.readUntil(nil, r, delim, limit)
		sh.reserve(2 * int64(len(chunk)))
		line.text, line.protected = slices.Grow(line.text, len(chunk)), slices.Grow(line.protected, len(chunk))
		for _, c := range chunk {
			switch {
			case c == delim && !escaped:
				return line, nil
			case c == '\\' && !raw && !escaped:
				escaped = true
				continue
			case c != 0 && (c != '\n' || !escaped):
				line.text, line.protected = append(line.text, c), append(line.protected, escaped)
			}
			escaped = false
		}
		for counted < len(line.text) && (!multibyte || utf8.FullRune(line.text[counted:])) {
			size := 1
			if multibyte {
				_, size = utf8.DecodeRune(line.text[counted:])
			}
			counted += size
			limit--
		}
	}
	return line, err
}

// split cuts the record into at most count fields, of which the last takes all that is left.
func (r record) split(sh *shell, ifs separators, count int) (fields []string) {
	text := string(r.text)
	character := func(i int) (size int, separates bool) {
		size, separates = ifs.at(text[i:])
		return size, separates && !r.protected[i]
	}
	blank := func(i int) bool {
		_, separates := character(i)
		return separates && isSpace(text[i])
	}
	at, end := 0, len(text)
	for end > 0 && blank(end-1) {
		end--
	}
	skipBlanks := func() {
		for at < end && blank(at) {
			at++
		}
	}
	for skipBlanks(); at < end; {
		sh.reserve(stringOverhead)
		from := at
		for at < end {
			size, separates := character(at)
			if separates {
				break
			}
			at += size
		}
		to := at
		skipBlanks()
		if at < end {
			if size, separates := character(at); separates {
				at += size
				skipBlanks()
			}
		}
		if len(fields) == count-1 && at < end {
			to, at = end, end
		}
		fields = append(fields, text[from:to])
	}
	return fields
}

func (sh *shell) mapfile(args []string) int {
	flags, args := sh.flags(args, "td:n:O:s:u:")
	r, delim := sh.input(flags)
	skip, count := sh.count(flags.value('s')), sh.count(flags.value('n'))
	array := sh.wholeArray(firstOr(args, "MAPFILE"))
	origin := sh.count(flags.value('O'))
	sh.assignArray(assignment{reference: reference{name: array}, appends: flags.has('O')})
	if count == 0 && skip == 0 { // nothing is left for the next reader, and all is kept
		all, err := sh.readAll(r)
		if err != nil {
			return sh.fail(err, "read error")
		}
		r = strings.NewReader(all)
	}
	var line []byte
	for index := -skip; count == 0 || index < count; index++ {
		sh.step()
		var err error
		line, err = sh.readUntil(line, r, delim, math.MaxInt)
		if err != nil && !errors.Is(err, io.EOF) {
			return sh.fail(err, "read error")
		}
		if len(line) == 0 {
			break
		}
		if flags.has('t') && err == nil {
			line = line[:len(line)-1]
		}
		if text, _, _ := bytes.Cut(line, []byte{0}); index >= 0 {
			sh.storeSettled(elementOf(array, origin+index), string(text))
		}
	}
	return 0
}
