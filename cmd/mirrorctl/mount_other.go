//go:build !linux

package main

import (
	"context"
	"errors"
)

func (a *app) mount(context.Context, string, string, access) error {
	return errors.New("mount needs Linux; sync mirrors a session to a directory on any system")
}
