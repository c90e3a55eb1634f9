package rig

import "syscall"

// childAttr has the kernel kill a child if this process dies without doing so.
func childAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
