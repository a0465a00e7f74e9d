package repository

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/vfsmirror/vfsmirror/repo/bucket"
)

// A request is tried for about three seconds if it fails at once, and twice if it times out. The first
// pause is short, since a connection that the server has dropped is routine.
const (
	retries       = 6
	firstPause    = 4 * time.Millisecond
	pauseGrowth   = 3.5
	lastRetryTime = 45 * time.Second
)

// retrying repeats the requests of a bucket that is unavailable, and names it in their errors. The
// repeat of a conditional write may fail because the first took effect: see [Repository.swap].
type retrying struct {
	bucket.Bucket
	location string
}

func (b retrying) try(ctx context.Context, request func() error) error {
	policy := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstPause), backoff.WithMultiplier(pauseGrowth), backoff.WithMaxElapsedTime(lastRetryTime))
	var last error
	err := backoff.Retry(func() error {
		err := request()
		if errors.Is(err, bucket.ErrUnavailable) {
			last = err
			return err
		}
		return backoff.Permanent(err)
	}, backoff.WithContext(backoff.WithMaxRetries(policy, retries), ctx))
	switch {
	case err == nil:
		return nil
	case last != nil && errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s: %w: %w", b.location, err, last)
	}
	return fmt.Errorf("%s: %w", b.location, err)
}

func (b retrying) Get(ctx context.Context, key string) (data []byte, tag string, err error) {
	err = b.try(ctx, func() (err error) {
		data, tag, err = b.Bucket.Get(ctx, key)
		return err
	})
	return data, tag, err
}

func (b retrying) ReadAt(ctx context.Context, key string, p []byte, off int64) (n int, err error) {
	err = b.try(ctx, func() (err error) {
		n, err = b.Bucket.ReadAt(ctx, key, p, off)
		return err
	})
	return n, err
}

func (b retrying) Put(ctx context.Context, key string, data []byte, when bucket.Condition) (tag string, err error) {
	err = b.try(ctx, func() (err error) {
		tag, err = b.Bucket.Put(ctx, key, data, when)
		return err
	})
	return tag, err
}

func (b retrying) Delete(ctx context.Context, key string) error {
	return b.try(ctx, func() error { return b.Bucket.Delete(ctx, key) })
}

// List starts over after a failure, and leaves out what it has yielded.
func (b retrying) List(ctx context.Context, prefix string) iter.Seq2[bucket.Object, error] {
	return func(yield func(bucket.Object, error) bool) {
		seen := make(map[string]bool)
		err := b.try(ctx, func() error {
			for object, err := range b.Bucket.List(ctx, prefix) {
				if err != nil {
					return err
				}
				if !seen[object.Key] && !yield(object, nil) {
					return nil
				}
				seen[object.Key] = true
			}
			return nil
		})
		if err != nil {
			yield(bucket.Object{}, err)
		}
	}
}
