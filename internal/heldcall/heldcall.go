// Package heldcall is for calls that keep something up, such as a mount, until they are cancelled. The
// callee says that it is ready, and the caller works meanwhile.
package heldcall

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
)

// ErrEnded says that the callee let go first.
var ErrEnded = errors.New("the store's owner went away")

// Ready is the callee's word that it is ready, with something for the caller to know.
func Ready(w io.Writer, answer string) error {
	_, err := io.WriteString(w, answer+"\x00")
	return err
}

// During makes a call, and runs use from when it is ready. It then cancels the call, and returns
// once that has ended. The context of use also ends if the call does, with [ErrEnded] as its cause.
// The call's error outranks that of use.
func During(ctx context.Context, call func(context.Context, io.Writer) error, use func(ctx context.Context, answer string) error) error {
	// The call outlasts ctx, so that use can finish what it is doing.
	calling, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	using, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	r, w := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- call(calling, w)
		lose(ErrEnded)
		w.Close()
	}()

	stop := context.AfterFunc(ctx, release)
	answer, err := bufio.NewReader(r).ReadString(0)
	r.Close()
	if stop() && err == nil {
		err = use(using, strings.TrimSuffix(answer, "\x00"))
	} else {
		<-using.Done()
		err = context.Cause(using)
	}
	release()
	if callErr := <-ended; callErr != nil {
		return callErr
	}
	return err
}
