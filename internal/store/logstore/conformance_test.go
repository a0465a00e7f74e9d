package logstore_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/vfsmirror/vfsmirror/internal/store/logstore"
	"github.com/vfsmirror/vfsmirror/sink"
	"github.com/vfsmirror/vfsmirror/sink/sinktest"
)

type hostFile struct {
	*os.File
	step func()
}

func (f hostFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

func (f hostFile) WriteAt(data []byte, at int64) (int, error) {
	defer f.step()
	return f.File.WriteAt(data, at)
}

func (f hostFile) Truncate(size int64) error {
	defer f.step()
	return f.File.Truncate(size)
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, sinktest.Subject{
		Lacks: sinktest.Lock, // that is for whoever opens the files
		Open: func(dir string, step func()) (sink.Store, error) {
			var files []logstore.File
			for _, name := range []string{"first", "second"} {
				f, err := os.OpenFile(filepath.Join(dir, name), os.O_RDWR|os.O_CREATE, 0o600)
				if err != nil {
					return nil, err
				}
				files = append(files, hostFile{f, step})
			}
			return logstore.Open(files[0], files[1], nil)
		},
	})
}
