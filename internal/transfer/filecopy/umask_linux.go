package filecopy

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// umask reads /proc, as the system call would change it for a moment under all other goroutines.
func umask() fs.FileMode {
	mask := SharedWrite
	status, _ := os.ReadFile("/proc/self/status") // without it, the usual one stands
	if _, text, ok := strings.Cut(string(status), "\nUmask:"); ok {
		_, _ = fmt.Sscanf(text, "%o", &mask)
	}
	return mask
}
