//go:build !linux

package localdb

import "syscall"

func childAttr() *syscall.SysProcAttr { return groupAttr() }
