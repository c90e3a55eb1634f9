//go:build unix

package localdb

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

func groupAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// nobody is the user and group that own nothing.
const nobody = 65534

// unprivilegedAttr is childAttr for a child that must not be root.
func unprivilegedAttr() *syscall.SysProcAttr {
	attr := childAttr()
	if os.Geteuid() == 0 {
		attr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attr
}

// giveAway hands a folder to the user of unprivilegedAttr.
func giveAway(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, nobody, nobody))
	})
}

// The errors of these signals are ignored: they only mean that the process has already ended.

func killGroup(group int) { _ = syscall.Kill(-group, syscall.SIGKILL) }

// terminate asks the process to exit, waking it if a test has suspended it.
func (p *process) terminate() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	_ = p.cmd.Process.Signal(syscall.SIGCONT)
}

func flock(f *os.File) error {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return errLocked
	}
	if err != nil {
		return &os.PathError{Op: "lock", Path: f.Name(), Err: err}
	}
	return nil
}
