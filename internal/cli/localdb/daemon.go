package localdb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"
)

const (
	loopback = "127.0.0.1"

	startTimeout = 5 * time.Minute // long enough for crash recovery on a slow disk
	stopTimeout  = time.Minute
	pollInterval = 20 * time.Millisecond

	// Another program can take a free port before the server binds it, so a start is retried.
	portAttempts = 3
)

// A kind is what differs between one server program and another.
type kind interface {
	spawn() (*process, error)
	// ready reports whether the server serves. An error means that it never will.
	ready(ctx context.Context) (bool, error)
	// failure explains an error with the end of the server's log.
	failure(what string, cause error) error
	// release gives up the server's folder.
	release() error
}

// A daemon starts, stops and restarts a private server on a loopback port.
type daemon struct {
	kind kind
	port int

	mu      sync.Mutex
	process *process
	ended   bool // process was ended on purpose, so its exit is no failure
	stopped bool
}

// Addr returns the server's host and port.
func (d *daemon) Addr() string { return net.JoinHostPort(loopback, strconv.Itoa(d.port)) }

// Pid returns the process id of the server. It changes with each Restart.
func (d *daemon) Pid() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.process.pid()
}

// Stop shuts the server down and releases its folder, keeping the data. It reports a
// server that had died by itself. Further calls do nothing.
func (d *daemon) Stop() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped {
		return nil
	}
	d.stopped = true
	var err error
	if !d.ended && d.process.exited() {
		err = d.kind.failure("exited unexpectedly", d.process.status())
	}
	return errors.Join(err, d.shutDown(), d.kind.release())
}

// Kill ends the server with SIGKILL, as a crash would, and waits until it is gone. The
// folder stays reserved until Stop.
func (d *daemon) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended = true
	d.process.kill()
}

// Restart starts the server again with its stored data and the same address, first
// shutting it down if it is running.
func (d *daemon) Restart(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stopped {
		return errors.New("cannot restart a private server after Stop")
	}
	if err := d.shutDown(); err != nil {
		return err
	}
	return d.launch(ctx)
}

func (d *daemon) shutDown() error {
	d.ended = true
	if d.process.exited() {
		return nil
	}
	d.process.terminate()
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err := d.process.wait(ctx); err != nil {
		return d.kind.failure("did not shut down cleanly", err)
	}
	return nil
}

// begin launches a server of the given kind on a free port.
func (d *daemon) begin(ctx context.Context, k kind) (err error) {
	d.kind = k
	for range portAttempts {
		if d.port, err = freePort(); err != nil {
			return err
		}
		if err = d.launch(ctx); err == nil || !inUse(d.Addr()) {
			break
		}
	}
	return err
}

// launch runs the server until it is ready. On failure, nothing is left running.
func (d *daemon) launch(ctx context.Context) error {
	p, err := d.kind.spawn()
	if err != nil {
		return err
	}
	if err := d.awaitReady(ctx, p); err != nil {
		p.kill()
		return d.kind.failure("did not start", err)
	}
	d.process, d.ended = p, false
	return nil
}

func (d *daemon) awaitReady(ctx context.Context, p *process) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if ready, err := d.kind.ready(ctx); ready || err != nil {
			return err
		}
		select {
		case <-p.done:
			return p.status()
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func freePort() (int, error) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback)})
	if err != nil {
		return 0, fmt.Errorf("find a free port: %w", err)
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

func inUse(addr string) bool {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return true
	}
	l.Close()
	return false
}
