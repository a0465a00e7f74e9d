package live

import (
	"io/fs"

	"golang.org/x/sys/windows"
)

const (
	errRefused   = windows.WSAECONNREFUSED
	shortTempDir = ""
)

// reserveFor lets only the store's owner use a socket, through an access list that inherits nothing.
func reserveFor(store, socket string) error {
	described, err := windows.GetNamedSecurityInfo(store, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION)
	if err != nil {
		return err
	}
	owner, _, err := described.Owner()
	if err != nil {
		return err
	}
	wanted, err := windows.SecurityDescriptorFromString("D:P(A;;GA;;;" + owner.String() + ")")
	if err != nil {
		return err
	}
	access, _, err := wanted.DACL()
	if err != nil {
		return err
	}
	const parts = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	return windows.SetNamedSecurityInfo(socket, windows.SE_FILE_OBJECT, parts, nil, nil, access, nil)
}

// checkMaker leaves it to the directory's access list who can put a socket beside the store.
func checkMaker(string, fs.FileInfo) error { return nil }
