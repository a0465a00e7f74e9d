// Package powercut gives a test an ext4 file system of its own, on a loop device, that it can fill
// up, make unreadable or cut the power to. It works on Linux, as root.
//
//	disk := powercut.New(t, 64<<20)
//	// ... write and sync in disk.Dir ...
//	disk.Cut()    // all that was not synced is lost, and all further I/O fails
//	// ... close the files, or kill the process that has them ...
//	disk.Reboot()
//
// A cut is EXT4_IOC_SHUTDOWN with no log flush. A direct write survives that even without its sync, so
// a test that looks for a missing sync must write through the page cache.
package powercut
