//go:build !js && !linux && !windows

package logfiles

// occupyNames has none to take: Node locks the file itself here.
func (*hostFile) occupyNames() error { return nil }
