//go:build unix && !linux

package cluster

import "syscall"

func replicaAttr() *syscall.SysProcAttr { return nil }
