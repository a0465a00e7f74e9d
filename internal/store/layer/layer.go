// Package layer holds sorted, immutable sets of a store's rows. A snapshot keeps the rows that have
// changed since as a layer, a push sends one, and a template is one.
package layer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// maxKey bounds a key, so that keys which share their starts take memory in proportion to their encoding.
const maxKey = 512

// ErrMalformed fails the decoding of bytes that are no layer.
var ErrMalformed = errors.New("a layer cannot be read")

// A Row is a key and its value. A nil Value says that there is no such row; an empty one is a value.
type Row struct{ Key, Value []byte }

// A Layer is rows in the order of their keys, each key once.
type Layer []Row

// Sorted makes a layer of rows whose keys differ.
func Sorted(rows []Row) Layer {
	slices.SortFunc(rows, func(a, b Row) int { return bytes.Compare(a.Key, b.Key) })
	return rows
}

// From returns the rows from a key on.
func (l Layer) From(key []byte) Layer {
	i, _ := slices.BinarySearchFunc(l, key, func(r Row, key []byte) int { return bytes.Compare(r.Key, key) })
	return l[i:]
}

// Under returns the rows whose keys start with prefix.
func (l Layer) Under(prefix []byte) Layer {
	l = l.From(prefix)
	end, _ := slices.BinarySearchFunc(l, prefix, func(r Row, prefix []byte) int {
		if bytes.HasPrefix(r.Key, prefix) {
			return -1
		}
		return 1
	})
	return l[:end]
}

// Get returns the value of a key, and whether the layer says anything about it.
func (l Layer) Get(key []byte) (value []byte, found bool) {
	l = l.From(key)
	if len(l) == 0 || !bytes.Equal(l[0].Key, key) {
		return nil, false
	}
	return l[0].Value, true
}

// Merge returns the rows of all the layers. Where several have a key, the last of them wins.
func Merge(layers ...Layer) Layer {
	switch len(layers) {
	case 0:
		return nil
	case 1:
		return layers[0]
	}
	half := len(layers) / 2
	lower, upper := Merge(layers[:half]...), Merge(layers[half:]...)
	if len(upper) == 0 {
		return lower
	}
	merged := make(Layer, 0, len(lower)+len(upper))
	for len(lower) > 0 && len(upper) > 0 {
		order := bytes.Compare(lower[0].Key, upper[0].Key)
		if order < 0 {
			merged = append(merged, lower[0])
		} else {
			merged = append(merged, upper[0])
			upper = upper[1:]
		}
		if order <= 0 {
			lower = lower[1:]
		}
	}
	merged = append(merged, lower...)
	return append(merged, upper...)
}

// Present returns the rows that have a value. A layer with none below it needs no others.
func (l Layer) Present() Layer {
	absent := func(r Row) bool { return r.Value == nil }
	if !slices.ContainsFunc(l, absent) {
		return l
	}
	return slices.DeleteFunc(slices.Clone(l), absent)
}

// Encode returns the layer as bytes. Each row is
//
//	bytes shared with the key before | length of the rest | rest | 0, or 1 + length of the value | value
func (l Layer) Encode() []byte {
	var out, previous []byte
	for _, r := range l {
		shared := 0
		for shared < len(previous) && shared < len(r.Key) && previous[shared] == r.Key[shared] {
			shared++
		}
		out = binary.AppendUvarint(out, uint64(shared))
		out = binary.AppendUvarint(out, uint64(len(r.Key)-shared))
		out = append(out, r.Key[shared:]...)
		if r.Value == nil {
			out = append(out, 0)
		} else {
			out = binary.AppendUvarint(out, 1+uint64(len(r.Value)))
			out = append(out, r.Value...)
		}
		previous = r.Key
	}
	return out
}

// Decode reads what Encode wrote. The layer's values are parts of data.
func Decode(data []byte) (Layer, error) {
	l := make(Layer, 0, len(data)/24)
	var keys, previous []byte
	for len(data) > 0 {
		shared, rest, value, size := decodeRow(data)
		if size == 0 || shared > len(previous) || shared+len(rest) > maxKey || bytes.Compare(rest, previous[shared:]) <= 0 {
			return nil, ErrMalformed
		}
		if cap(keys)-len(keys) < maxKey {
			keys = make([]byte, 0, min(2*cap(keys)+maxKey, 64<<10))
		}
		start := len(keys)
		keys = append(keys, previous[:shared]...)
		keys = append(keys, rest...)
		previous = slices.Clip(keys[start:])
		l = append(l, Row{previous, value})
		data = data[size:]
	}
	return l, nil
}

// decodeRow returns the parts of the first row and its size, which is 0 if it is malformed.
func decodeRow(data []byte) (shared int, rest, value []byte, size int) {
	common, n := binary.Uvarint(data)
	if n <= 0 || common > maxKey {
		return 0, nil, nil, 0
	}
	size = n
	length, n := binary.Uvarint(data[size:])
	if n <= 0 || length > uint64(len(data)-size-n) {
		return 0, nil, nil, 0
	}
	size += n
	rest = data[size:][:length]
	size += len(rest)
	length, n = binary.Uvarint(data[size:])
	if n <= 0 || length > 1+uint64(len(data)-size-n) {
		return 0, nil, nil, 0
	}
	size += n
	if length > 0 {
		value = slices.Clip(data[size:][:length-1])
	}
	return int(common), rest, value, size + len(value)
}
