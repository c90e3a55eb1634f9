package localdb

import (
	"errors"
	"os"
	"syscall"
)

// flock always fails. Start calls it first, so the other functions here are never reached.
func flock(*os.File) error {
	return errors.New("a private MySQL cannot be run on Windows: use WSL, or give the DSN of a server of your own")
}

func groupAttr() *syscall.SysProcAttr { return nil }

func unprivilegedAttr() *syscall.SysProcAttr { return nil }

func giveAway(string) error { return nil }

func killGroup(int) {}

func (*process) terminate() {}
