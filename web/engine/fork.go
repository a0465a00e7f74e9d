//go:build js

package main

import (
	"context"
	"errors"
	"fmt"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/internal/store/logstore"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func init() { methods["fork"] = fork }

// fork fills the two files that follow the session's own.
func fork(snapshot js.Value) (any, error) {
	if current.mirror == nil {
		return nil, fmt.Errorf("a session with no store cannot be forked; use exportTar: %w", errors.ErrUnsupported)
	}
	fresh, err := logstore.Open(hostFile(2), hostFile(3), nil)
	if err != nil {
		return nil, err
	}
	return nil, current.mirror.ForkStore(context.Background(), fresh, &mirror.ForkOptions{At: snapshot.String()})
}
