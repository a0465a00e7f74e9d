package tarball

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Package tar reads a sparse file as if its holes were zeros, which takes minutes for a terabyte,
// and does not write one. This file does both at the cost of the data alone.

const (
	blockSize = 512
	// maxHeaders is more than the last header and the largest sparse map that package tar accepts.
	maxHeaders = 2 << 20
	// minHole keeps an ordinary file with a few pages of zeros in the form that every tar reads.
	minHole = 256 << 10
	// maxSpans keeps a map that we write within what package tar accepts.
	maxSpans = 30_000
)

// tap lies between the input and package tar, to see what that does not tell.
type tap struct {
	r         io.Reader
	offset    int64
	ended     bool   // the input ran out while package tar wanted more
	recording bool   // inside next
	headers   []byte // the end of what next read
	owed      int64  // bytes that bypassed package tar, which it has yet to skip
}

func (t *tap) next(r *tar.Reader) (*tar.Header, error) {
	t.headers, t.recording = t.headers[:0], true
	defer func() { t.recording = false }()
	return r.Next()
}

func (t *tap) Read(buf []byte) (int, error) {
	if t.owed > 0 {
		n := int(min(t.owed, int64(len(buf))))
		for i := range n {
			buf[i] = 0xff // no valid header, should the map claim more than the entry holds
		}
		t.owed -= int64(n)
		return n, nil
	}
	n, err := t.r.Read(buf)
	t.offset += int64(n)
	t.ended = t.ended || err == io.EOF && n < len(buf)
	if t.recording {
		if len(t.headers) > 2*maxHeaders {
			t.headers = slices.Delete(t.headers, 0, maxHeaders)
		}
		t.headers = append(t.headers, buf[:n]...)
	}
	return n, err
}

// sawMagic reports whether the input starts as a tar archive does.
func (t *tap) sawMagic() bool { return t.offset == int64(len(t.headers)) && isHeader(t.headers) }

func isHeader(block []byte) bool { return len(block) > 262 && string(block[257:262]) == "ustar" }

// bypass reads the data of a sparse file as it is stored.
type bypass struct{ *tap }

func (b bypass) Read(buf []byte) (int, error) {
	n, err := b.r.Read(buf)
	b.owed += int64(n)
	return n, err
}

// sparseMap lists where the data of a sparse entry goes. raw ends with the entry's headers.
func sparseMap(h *tar.Header, raw []byte) (spans []memvfs.Range, sparse bool, err error) {
	var numbers []int64
	list := h.PAXRecords["GNU.sparse.map"]
	switch version := h.PAXRecords["GNU.sparse.major"] + "." + h.PAXRecords["GNU.sparse.minor"]; {
	case h.Typeflag == tar.TypeGNUSparse:
		numbers = oldGNUMap(fromLastHeader(raw))
	case version == "1.0": // after the header: a count, then that many pairs
		raw = fromLastHeader(raw)
		numbers = decimals(string(raw[min(blockSize, len(raw)):]), "\n")
		if len(numbers) == 0 || numbers[0] < 0 || numbers[0] > int64(len(numbers)-1)/2 {
			return nil, true, tar.ErrHeader
		}
		numbers = numbers[1 : 1+2*numbers[0]]
	case list != "" && (version == "." || version == "0.0" || version == "0.1"):
		numbers = decimals(list, ",")
	default:
		return nil, false, nil
	}
	for end := int64(0); len(numbers) >= 2; numbers = numbers[2:] {
		span := memvfs.Range{Off: numbers[0], Len: numbers[1]}
		if span.Off < end || span.Len < 0 || span.Len > h.Size-span.Off {
			return nil, true, tar.ErrHeader
		}
		spans, end = append(spans, span), span.End()
	}
	return spans, true, nil
}

func fromLastHeader(raw []byte) []byte {
	for at := len(raw) - blockSize; at >= 0; at -= blockSize {
		if isHeader(raw[at:]) {
			return raw[at:]
		}
	}
	return nil
}

// decimals reads numbers for as long as there are any.
func decimals(text, separator string) (numbers []int64) {
	for word := range strings.SplitSeq(text, separator) {
		n, err := strconv.ParseInt(word, 10, 64)
		if err != nil {
			break
		}
		numbers = append(numbers, n)
	}
	return numbers
}

// oldGNUMap reads pairs of 12-byte numbers: four from byte 386 of the header, and 21 from each
// block after it.
func oldGNUMap(raw []byte) (numbers []int64) {
	for from, to := 386, 482; len(raw) >= blockSize; raw, from, to = raw[blockSize:], 0, 504 {
		for pair := range slices.Chunk(raw[from:to], 24) {
			if pair[0] == 0 {
				break
			}
			numbers = append(numbers, gnuNumber(pair[:12]), gnuNumber(pair[12:]))
		}
	}
	return numbers
}

// gnuNumber reads a field in octal or, if its top bit is set, in binary.
func gnuNumber(field []byte) (n int64) {
	if field[0]&0x80 == 0 {
		n, _ = strconv.ParseInt(string(bytes.Trim(field, " \x00")), 8, 64) // package tar has checked it
		return n
	}
	for _, b := range field[1:] {
		n = n<<8 | int64(b)
	}
	return n
}

// storedRanges lists the parts of c that go into an archive.
func storedRanges(c memvfs.Content) []memvfs.Range {
	if c.Size()-c.Allocated() <= minHole {
		return []memvfs.Range{{Len: c.Size()}}
	}
	for gap := int64(0); ; gap = 2*gap + blockSize {
		if spans := filecopy.DataRanges(c, 0, gap); len(spans) <= maxSpans {
			return spans
		}
	}
}

// sparseHeader returns all that precedes the data of a file in GNU's sparse format 1.0.
func sparseHeader(h tar.Header, spans []memvfs.Range) ([]byte, error) {
	spans = append(slices.Clip(spans), memvfs.Range{Off: h.Size})
	table, stored := fmt.Appendf(nil, "%d\n", len(spans)), int64(0)
	for _, span := range spans {
		table = fmt.Appendf(table, "%d\n%d\n", span.Off, span.Len)
		stored += span.Len
	}
	table = append(table, padding(int64(len(table)))...)

	// Package tar drops the real keys, so it gets stand-ins of the same length. They sort first,
	// with the name last, so that no text of the user's is replaced.
	h.PAXRecords = map[string]string{
		"GNU-sparse.major": "1", "GNU-sparse.minor": "0",
		"GNU-sparse.realsize": strconv.FormatInt(h.Size, 10), "GNU_sparse.name": h.Name,
	}
	h.Name, h.Size = path.Join(path.Dir(h.Name), "GNUSparseFile.0", path.Base(h.Name)), int64(len(table))+stored
	raw, err := encodeHeader(&h)
	if err != nil {
		return nil, err
	}
	records := bytes.Replace(raw[blockSize:], []byte("GNU-sparse."), []byte("GNU.sparse."), 3)
	records = bytes.Replace(records, []byte("GNU_sparse."), []byte("GNU.sparse."), 1)
	return slices.Concat(raw[:blockSize], records, table), nil
}
