package logfiles

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/windows"
)

// occupyNames takes the named pipe, which is the whole lock under Node on Windows.
func (f *hostFile) occupyNames() error {
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &info); err != nil {
		return err
	}
	name := fmt.Sprintf(`\\.\pipe\vfsmirror-%d-%d`, info.VolumeSerialNumber, uint64(info.FileIndexHigh)<<32|uint64(info.FileIndexLow))
	pipe, err := windows.CreateNamedPipe(windows.StringToUTF16Ptr(name), windows.PIPE_ACCESS_DUPLEX|windows.FILE_FLAG_FIRST_PIPE_INSTANCE, 0, 1, 0, 0, 0, nil)
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) || errors.Is(err, windows.ERROR_PIPE_BUSY) {
		return errInUse
	}
	if err != nil {
		return err
	}
	f.names = append(f.names, os.NewFile(uintptr(pipe), name))
	return nil
}
