package hostdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
)

// WriteFile gives the host a file, such as an archive, with what fill writes: whole and durable,
// or not at all. Without Force it replaces only an empty file.
func WriteFile(path string, opts filecopy.Options, fill func(io.Writer) error) error {
	name := filepath.Base(path)
	if storeFileTest(filepath.Dir(path), opts.StoreFiles)(name) {
		return &fs.PathError{Op: "export to", Path: path, Err: ErrStoreFile}
	}
	dir, err := Make(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	st, err := dir.Lstat(name)
	if err == nil && st.Size > 0 && !opts.Force {
		return dir.fail("export to", name, ErrNotEmpty)
	}
	if what := filecopy.Special(st.Mode); what != "" {
		return dir.fail("export to", name, fmt.Errorf("it is %s", what))
	}
	temp := tempName()
	f, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return dir.fail("create", name, errors.Unwrap(err))
	}
	err = fill(f)
	if err == nil {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = dir.Rename(temp, dir, name)
	}
	if err != nil {
		_ = dir.Unlink(temp)
		return err
	}
	return dir.Sync()
}
