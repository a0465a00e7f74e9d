package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// IsURL reports whether what stands for a store is the URL of a session on a server.
func IsURL(store string) bool {
	return strings.HasPrefix(store, "http://") || strings.HasPrefix(store, "https://")
}

// Connect is live.Dial or, for a URL, live.DialURL with the token that the environment gives.
func Connect(ctx context.Context, store string) (*live.Client, error) {
	if !IsURL(store) {
		return live.Dial(ctx, store)
	}
	token := os.Getenv("VFSMIRROR_TOKEN")
	if file := os.Getenv("VFSMIRROR_TOKEN_FILE"); token == "" && file != "" {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("VFSMIRROR_TOKEN_FILE: %w", err)
		}
		token = string(data)
	}
	token = strings.Trim(token, "\ufeff \t\r\n")
	owner, err := live.DialURL(ctx, store, &live.URLOptions{Token: token})
	if token == "" && errors.Is(err, protocol.ErrUnauthorized) {
		return nil, fmt.Errorf("%w; put one in VFSMIRROR_TOKEN, or name its file in VFSMIRROR_TOKEN_FILE", err)
	}
	return owner, err
}

// reachURL is [Reach] for a session that cannot be opened here.
func reachURL(ctx context.Context, url string, readOnly bool, wait time.Duration, need Feature, asClient func(live.Session) error) error {
	deadline := time.Now().Add(wait)
	for {
		owner, err := Dial(ctx, url, readOnly, need)
		if err == nil {
			return asClient(owner)
		}
		if !OwnerGone(err) || time.Now().After(deadline) {
			return fmt.Errorf("%s: %w", url, err)
		}
		time.Sleep(4 * lockTurn)
	}
}
