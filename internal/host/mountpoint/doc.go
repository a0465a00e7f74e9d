// Package mountpoint tells whether FUSE can mount on a directory of a Linux host.
package mountpoint
