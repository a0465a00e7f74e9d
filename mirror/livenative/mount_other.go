//go:build !linux

package livenative

import (
	"context"
	"errors"

	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func (*owner) mount(context.Context, *live.Call) (int, error) {
	return 0, errors.New("mounting needs Linux")
}
