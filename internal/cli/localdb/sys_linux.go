package localdb

import "syscall"

// childAttr has the kernel kill the child when this process dies. With durable
// commits, that loses nothing.
func childAttr() *syscall.SysProcAttr {
	attr := groupAttr()
	attr.Pdeathsig = syscall.SIGKILL
	return attr
}
