// Package buckettest checks that a bucket can hold a repository.
package buckettest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// Run runs each check on a new, empty bucket from open.
func Run(t *testing.T, open func(t *testing.T) bucket.Bucket) {
	for _, check := range []struct {
		name string
		run  func(*testing.T, bucket.Bucket)
	}{
		{"WholeObjects", wholeObjects},
		{"Ranges", ranges},
		{"MissingObjects", missingObjects},
		{"Conditions", conditions},
		{"OneCreatorWins", oneCreatorWins},
		{"NoUpdateIsLost", noUpdateIsLost},
		{"Listing", listing},
		{"Cancellation", cancellation},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(t, open(t)) })
	}
}

func put(t *testing.T, b bucket.Bucket, key, text string) (tag string) {
	t.Helper()
	tag, err := b.Put(t.Context(), key, []byte(text), bucket.Condition{})
	require.NoError(t, err)
	return tag
}

func get(t *testing.T, b bucket.Bucket, key string) string {
	t.Helper()
	data, _, err := b.Get(t.Context(), key)
	require.NoError(t, err)
	return string(data)
}

func wholeObjects(t *testing.T, b bucket.Bucket) {
	const key = "a/!b.c-d_e/f"
	tags := make(map[string]bool)
	for _, text := range []string{"one", "two", "", string(bytes.Repeat([]byte{0, 255, '\r', '\n'}, 1<<18))} {
		written := put(t, b, key, text)
		data, tag, err := b.Get(t.Context(), key)
		require.NoError(t, err)
		assert.True(t, text == string(data), "%d bytes came back as %d others", len(text), len(data))
		assert.Equal(t, written, tag)
		assert.NotEmpty(t, tag)
		assert.False(t, tags[tag], "other bytes had the same tag")
		tags[tag] = true
	}
	put(t, b, "large", string(make([]byte, bucket.MaxGet+1)))
	_, _, err := b.Get(t.Context(), "large")
	assert.Error(t, err, "an object of more than MaxGet bytes")
}

func ranges(t *testing.T, b bucket.Bucket) {
	put(t, b, "digits", "0123456789")
	for _, c := range []struct {
		off, length int
		want        string
		err         error
	}{{0, 1, "0", nil}, {0, 10, "0123456789", nil}, {3, 4, "3456", nil}, {9, 1, "9", nil}, {8, 5, "89", io.EOF}, {10, 1, "", io.EOF}, {99, 1, "", io.EOF}} {
		p := make([]byte, c.length)
		n, err := b.ReadAt(t.Context(), "digits", p, int64(c.off))
		assert.ErrorIs(t, err, c.err, "%+v", c)
		assert.Equal(t, c.want, string(p[:n]), "%+v", c)
	}
}

func missingObjects(t *testing.T, b bucket.Bucket) {
	put(t, b, "dir/gone", "x")
	for _, key := range []string{"dir/gone", "dir/never", "nowhere/never"} {
		require.NoError(t, b.Delete(t.Context(), key))
		_, _, err := b.Get(t.Context(), key)
		assert.ErrorIs(t, err, fs.ErrNotExist)
		_, err = b.ReadAt(t.Context(), key, make([]byte, 1), 0)
		assert.ErrorIs(t, err, fs.ErrNotExist)
	}
}

func conditions(t *testing.T, b bucket.Bucket) {
	first, err := b.Put(t.Context(), "d/k", []byte("first"), bucket.Condition{Absent: true})
	require.NoError(t, err)
	_, err = b.Put(t.Context(), "d/k", []byte("again"), bucket.Condition{Absent: true})
	assert.ErrorIs(t, err, bucket.ErrCondition)
	assert.Equal(t, "first", get(t, b, "d/k"))

	_, err = b.Put(t.Context(), "d/k", []byte("second"), bucket.Condition{Tag: first})
	require.NoError(t, err)
	_, err = b.Put(t.Context(), "d/k", []byte("stale"), bucket.Condition{Tag: first})
	assert.ErrorIs(t, err, bucket.ErrCondition)
	assert.Equal(t, "second", get(t, b, "d/k"))
}

const contenders = 8

// lostRace reports whether err is one that a contender may get.
func lostRace(err error) bool {
	return errors.Is(err, bucket.ErrCondition) || errors.Is(err, bucket.ErrUnavailable)
}

func oneCreatorWins(t *testing.T, b bucket.Bucket) {
	for round := range 5 {
		key, winners := fmt.Sprint("race/", round), make(chan string, contenders)
		var group errgroup.Group
		for i := range contenders {
			group.Go(func() error {
				_, err := b.Put(t.Context(), key, []byte(strconv.Itoa(i)), bucket.Condition{Absent: true})
				if err == nil {
					winners <- strconv.Itoa(i)
				}
				if lostRace(err) {
					return nil
				}
				return err
			})
		}
		require.NoError(t, group.Wait())
		require.LessOrEqual(t, len(winners), 1)
		stored := get(t, b, key)
		if len(winners) == 1 { // or its response was lost
			assert.Equal(t, <-winners, stored)
		}
	}
}

// noUpdateIsLost has each contender add its own letters to one object.
func noUpdateIsLost(t *testing.T, b bucket.Bucket) {
	const each = 5
	put(t, b, "letters", "")
	var group errgroup.Group
	for i := range byte(contenders) {
		group.Go(func() error {
			for added := 0; added < each; {
				data, tag, err := b.Get(t.Context(), "letters")
				if err == nil {
					_, err = b.Put(t.Context(), "letters", append(data, 'a'+i), bucket.Condition{Tag: tag})
				}
				if err == nil {
					added++
				} else if !lostRace(err) {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
	letters := []byte(get(t, b, "letters"))
	for i := range byte(contenders) {
		assert.GreaterOrEqual(t, bytes.Count(letters, []byte{'a' + i}), each, "%s", letters)
	}
}

func listing(t *testing.T, b bucket.Bucket) {
	sizes := func(prefix string) map[string]int64 {
		found := make(map[string]int64)
		for object, err := range b.List(t.Context(), prefix) {
			require.NoError(t, err)
			require.NotContains(t, found, object.Key)
			assert.WithinDuration(t, time.Now(), object.Written, time.Hour)
			found[object.Key] = object.Size
		}
		return found
	}
	assert.Empty(t, sizes(""))
	put(t, b, "top", "1")
	put(t, b, "a/x", "22")
	put(t, b, "a/deep/!y", "")
	put(t, b, "ab/z", "4444")
	assert.Equal(t, map[string]int64{"top": 1, "a/x": 2, "a/deep/!y": 0, "ab/z": 4}, sizes(""))
	assert.Equal(t, map[string]int64{"a/x": 2, "a/deep/!y": 0}, sizes("a/"))
	assert.Empty(t, sizes("nowhere/"))
	require.NoError(t, b.Delete(t.Context(), "a/x"))
	assert.Equal(t, map[string]int64{"a/deep/!y": 0}, sizes("a/"))
	for _, err := range b.List(t.Context(), "") {
		assert.NoError(t, err)
		break // which must not panic
	}
}

func cancellation(t *testing.T, b bucket.Bucket) {
	put(t, b, "k", "kept")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := b.Put(ctx, "k", []byte("late"), bucket.Condition{})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, "kept", get(t, b, "k"))
	var last error
	for _, err := range b.List(ctx, "") {
		last = err
	}
	assert.ErrorIs(t, last, context.Canceled, "a listing that is cut short must say so")
}
