//go:build !linux

package sandbox

import "syscall"

// Only Linux can tie a child's life to its parent's. Elsewhere, children rely on the clean-ups.
func dieWithParent(*syscall.SysProcAttr) {}
