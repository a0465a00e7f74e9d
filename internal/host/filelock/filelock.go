// Package filelock takes advisory locks on open files, which end with their process.
//
// They are the locks that bbolt takes, so that a store can be locked before bbolt opens it. The
// usual libraries lock by path instead: they would follow a symlink, and open a file of their own.
package filelock

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/vfsmirror/vfsmirror/sink"
)

const (
	defaultWait  = time.Second
	longestPause = 10 * time.Millisecond
)

// WhileInUse repeats try until it gives another result than ErrInUse, or the wait is over. A wait
// of 0 is one second, and a negative one allows one try.
func WhileInUse(ctx context.Context, wait time.Duration, try func() error) error {
	policy := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(time.Millisecond), backoff.WithMaxInterval(longestPause),
		backoff.WithMaxElapsedTime(max(cmp.Or(wait, defaultWait), 1)))
	return backoff.Retry(func() error {
		err := ctx.Err()
		if err == nil {
			err = try()
		}
		if errors.Is(err, sink.ErrInUse) {
			return err
		}
		return backoff.Permanent(err)
	}, backoff.WithContext(policy, ctx))
}
