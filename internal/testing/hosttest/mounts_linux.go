package hosttest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

// Overlay returns a directory of overlayfs that has all of lower in its lower layer, as a container
// has what its image holds.
func Overlay(t testing.TB, lower string) string {
	t.Helper()
	upper, work, dir := TempDir(t), TempDir(t), t.TempDir()
	err := unix.Mount("overlay", dir, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", lower, upper, work))
	testenv.Need(t, err == nil, fmt.Sprint("the right to mount overlayfs: ", err))
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// Tmpfs returns the top of a new file system with room for so many bytes.
func Tmpfs(t testing.TB, size int64) string {
	t.Helper()
	dir := t.TempDir()
	err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", size))
	testenv.Need(t, err == nil, fmt.Sprint("the right to mount tmpfs: ", err))
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// ExFAT returns the top of a new exFAT file system of 64 MiB, which ignores case and has no modes or links.
func ExFAT(t testing.TB) string {
	t.Helper()
	testenv.NeedPrograms(t, "mkfs.exfat", "mount.exfat-fuse", "losetup")
	image, dir := t.TempDir()+"/image", t.TempDir()
	require.NoError(t, os.WriteFile(image, nil, 0o600))
	require.NoError(t, os.Truncate(image, 64<<20))
	Run(t, "", "mkfs.exfat", image)
	out, err := exec.Command("losetup", "--find", "--show", image).Output()
	testenv.Need(t, err == nil, "root and loop devices")
	device := strings.TrimSpace(string(out))
	t.Cleanup(func() { Run(t, "", "losetup", "--detach", device) })
	Run(t, "", "mount.exfat-fuse", device, dir)
	t.Cleanup(func() { require.NoError(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}
