package localdb

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"runtime"
	"strconv"
)

// A process is a child that cannot outlive this one. It leads a process group
// of its own, so Ctrl-C in the terminal does not reach it.
type process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error // from Wait; set before done is closed
}

func spawn(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, done: make(chan struct{})}
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, childAttr())
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that forked
		// exits, so keep that thread for as long as the child lives.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)

		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		dismiss, err := watch(p.pid())
		if err != nil {
			killGroup(p.pid())
			started <- errors.Join(err, cmd.Wait())
			return
		}
		started <- nil
		p.err = cmd.Wait()
		dismiss()
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// watch starts a shell that kills a process group when this process dies and
// its pipe closes. That covers what the parent-death signal cannot: systems
// other than Linux, the child's own children, and a mysqld with file
// capabilities, for which the kernel clears the signal.
func watch(group int) (dismiss func(), err error) {
	cmd := exec.Command("/bin/sh", "-c", `read -r _; kill -s KILL -- "-$1"`, "stockshard-watchdog", strconv.Itoa(group))
	cmd.SysProcAttr = groupAttr()
	if _, err := cmd.StdinPipe(); err != nil { // cmd keeps it open until Wait
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// status describes an exit that was not wanted, even one with status 0.
func (p *process) status() error {
	return errors.New(p.cmd.ProcessState.String())
}

// wait returns the process's result, or kills it when ctx ends.
func (p *process) wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		p.kill()
		return ctx.Err()
	}
}

// kill ends the process and its children, and waits for it.
func (p *process) kill() {
	if !p.exited() { // after an exit, the id may belong to another process
		killGroup(p.pid())
		<-p.done
	}
}
