// Package storeerr holds the errors that every store reports. Package sink exports them.
package storeerr

import (
	"errors"
	"fmt"
	"syscall"
)

// The kinds of failure.
var (
	ErrInUse       = errors.New("store is in use")
	ErrDamaged     = errors.New("store is damaged")
	ErrNewerFormat = errors.New("store has a newer format")
	ErrNotStore    = errors.New("not a vfsmirror store")
)

// Damaged describes damage. The error matches ErrDamaged and, for callers of the tree, EIO.
func Damaged(format string, args ...any) error { return damage(fmt.Sprintf(format, args...)) }

type damage string

func (d damage) Error() string   { return ErrDamaged.Error() + ": " + string(d) }
func (d damage) Unwrap() []error { return []error{ErrDamaged, syscall.EIO} }

// Detail is err's message without the words that all damage shares.
func Detail(err error) string {
	if d, ok := errors.AsType[damage](err); ok {
		return string(d)
	}
	return err.Error()
}
