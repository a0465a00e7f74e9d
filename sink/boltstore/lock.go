//go:build !js

package boltstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/gofrs/flock"

	"github.com/vfsmirror/vfsmirror/sink"
)

const (
	defaultLockWait = time.Second
	lockPoll        = 10 * time.Millisecond
)

// writerLock is held by the one process that may write a store. bbolt's own lock is not enough:
// it is let go when bbolt is reopened or the file is replaced, and it cannot say who holds it.
// The file names the holder, and means nothing once that has died.
type writerLock struct{ *flock.Flock }

func tryLock(path string) (*writerLock, error) {
	lock := flock.New(path + lockSuffix)
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if locked {
		// The last holder removes the file, so this one may have locked a file that has no name.
		held, heldErr := lock.Stat()
		if named, err := os.Stat(lock.Path()); err == nil && heldErr == nil && os.SameFile(held, named) {
			// On a full disk the store is still worth opening.
			_ = os.WriteFile(lock.Path(), fmt.Appendf(nil, "process %d (%s)", os.Getpid(), filepath.Base(os.Args[0])), 0o600)
			return &writerLock{lock}, nil
		}
	}
	return nil, errors.Join(inUse(lock.Path()), lock.Unlock())
}

func (l *writerLock) release() error {
	_ = os.Remove(l.Path()) // Windows refuses, and a file that stays does no harm
	return l.Unlock()
}

// checkNoWriter creates nothing.
func checkNoWriter(path string) error {
	lock := flock.New(path+lockSuffix, flock.SetFlag(os.O_RDONLY))
	switch free, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission): // bbolt's lock still guards the file
		return nil
	case err != nil:
		return err
	case !free:
		return inUse(lock.Path())
	}
	return lock.Unlock()
}

func inUse(lockPath string) error {
	var holder []byte
	if f, err := os.Open(lockPath); err == nil {
		holder, _ = io.ReadAll(io.LimitReader(f, 300))
		_ = f.Close()
	}
	printable := strings.Map(func(r rune) rune { return max(r, ' ') }, strings.ToValidUTF8(string(holder), "?"))
	return fmt.Errorf("%w by %s", sink.ErrInUse, cmp.Or(printable, "another process"))
}

// whileInUse repeats try until it gives another result than ErrInUse, or the wait is over.
func whileInUse(ctx context.Context, wait time.Duration, try func() error) error {
	policy := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(time.Millisecond), backoff.WithMaxInterval(lockPoll),
		backoff.WithMaxElapsedTime(max(cmp.Or(wait, defaultLockWait), 1)))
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
