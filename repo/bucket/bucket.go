// Package bucket says what storage must do to hold a repository.
//
// A directory is built in, and package s3 adds S3. For any other storage, implement [Bucket], check
// it with package buckettest, and pass it to repo.Open.
package bucket

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"
)

// MaxGet is the size of the largest object that [Bucket.Get] returns.
const MaxGet = 16 << 20

// A Bucket holds objects under keys, which are paths with slashes. It is safe for concurrent use, by
// many processes. A change that has returned is durable, and every later call sees it.
//
// A method makes one attempt. Its error matches [ErrUnavailable] if another may succeed, and
// [io/fs.ErrNotExist] if the object is missing. A change that failed may have happened all the same.
type Bucket interface {
	// Get returns a whole object and its tag, which changes whenever its bytes do. An object of more
	// than MaxGet bytes is an error.
	Get(ctx context.Context, key string) (data []byte, tag string, err error)
	// ReadAt fills p, which is not empty, from an offset on. If the object ends first, it returns
	// how much it read and [io.EOF].
	ReadAt(ctx context.Context, key string, p []byte, off int64) (n int, err error)
	// Put writes a whole object or nothing, and returns its tag. If the condition does not hold, the
	// error matches [ErrCondition].
	Put(ctx context.Context, key string, data []byte, when Condition) (tag string, err error)
	// List yields the objects beneath a prefix, which is empty or ends in a slash, in any order.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// Delete removes an object. One that is missing is no error.
	Delete(ctx context.Context, key string) error
}

// A Condition must hold at the moment of a write. The zero value always does.
type Condition struct {
	Absent bool   // there is no such object
	Tag    string // the object has this tag; the result is undefined if it is missing
}

// An Object is an entry of a listing.
type Object struct {
	Key     string
	Size    int64
	Written time.Time
}

// Errors of a bucket. They match with [errors.Is].
var (
	ErrCondition   = errors.New("the object has changed")
	ErrUnavailable = errors.New("the storage is unavailable")
)

// An Opener returns the bucket at a location such as s3://BUCKET/PREFIX. It makes no request.
type Opener func(location string) (Bucket, error)

var openers sync.Map

// Register makes locations that start with scheme:// work.
func Register(scheme string, open Opener) { openers.Store(scheme, open) }

// Registered returns the opener of a scheme, or nil.
func Registered(scheme string) Opener {
	value, _ := openers.Load(scheme)
	open, _ := value.(Opener)
	return open
}
