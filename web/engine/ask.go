//go:build js

package main

import (
	"context"
	"syscall/js"
)

// answers has a channel for each question that the host has yet to answer, by ticket.
var (
	answers    = make(map[int]chan js.Value)
	lastTicket int
)

func init() { methods["answer"] = answer }

// A hostError is what a function of the host threw. The host gets the same value back.
type hostError struct{ thrown js.Value }

func (hostError) Error() string { return "a JavaScript function failed" }

// ask has one of the host's listeners answer a question, which may take it any time. It must not be
// called from an export.
func ask(ctx context.Context, listener js.Value, question any) (js.Value, error) {
	if err := ctx.Err(); err != nil {
		return js.Undefined(), err
	}
	lastTicket++
	ticket := lastTicket
	replies := make(chan js.Value, 1)
	answers[ticket] = replies
	defer delete(answers, ticket)

	emit(listener, []any{ticket, question})
	select {
	case reply := <-replies:
		if reply.Get("failed").Truthy() {
			return js.Undefined(), hostError{reply.Get("value")}
		}
		return reply.Get("value"), nil
	case <-ctx.Done():
		return js.Undefined(), ctx.Err()
	}
}

func answer(reply js.Value) (any, error) {
	if replies, waiting := answers[reply.Get("ticket").Int()]; waiting {
		replies <- reply
	}
	return nil, nil
}
