package cluster

import "syscall"

// replicaAttr keeps Ctrl-C from a replica, and has the kernel kill it if the suite dies.
func replicaAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
