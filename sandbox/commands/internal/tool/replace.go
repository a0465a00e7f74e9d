package tool

import "github.com/vfsmirror/vfsmirror/memvfs"

// Replace puts a new file in the place of name in one step, and only if write succeeds. write is
// given the file, which is also the call's output meanwhile.
func (c *Call) Replace(name string, write func(*memvfs.File) error) error {
	temp, err := c.FS.CreateTemp(Dirname(name), "."+c.Name())
	if err != nil {
		return About(name, DeniedAs(err, "open", name))
	}
	defer temp.Close()
	err = c.writeTo(temp, name, func() error { return write(temp) })
	if err == nil {
		err = c.Ctx.Err()
	}
	if err == nil {
		err = About(name, c.FS.Rename(temp.Name(), name))
	}
	if err != nil {
		_ = c.FS.Remove(temp.Name()) // the first error is the one that matters
	}
	return err
}
