//go:build !linux && !darwin

package live

import "errors"

func checkPeer(int) error { return errors.New("this system does not say who the client is") }
