//go:build !js

package hydrate

import (
	"context"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
)

// ReadDir reads a directory of the host into an image, but for what the patterns in exclude
// match, which have the syntax of .gitignore. Sockets, FIFOs and devices are left out.
func ReadDir(ctx context.Context, dir string, exclude ...string) (*Image, error) {
	return collect(hostdir.Read(ctx, dir, filecopy.Options{Exclude: exclude}))
}
