//go:build !linux || portable

package hostdir

import "errors"

const hasSyncFS = false

func (d *Dir) syncFS() error { return errors.ErrUnsupported }
