//go:build unix

package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
)

var servingLine = regexp.MustCompile(`msg=serving grpc=(\S+) `)

// A Replica is a `stockshard serve` process, and those that replace it.
type Replica struct {
	Name string

	binary, dsn, addr, log string
	flags                  []string

	cmd    *exec.Cmd // nil while it is down on purpose
	exited chan struct{}
}

// NewReplica returns a replica that has yet to start. It appends to the file log, and
// passes any flags to serve.
func NewReplica(name, binary, dsn, log string, flags ...string) *Replica {
	return &Replica{Name: name, binary: binary, dsn: dsn, addr: "127.0.0.1:0", log: log, flags: flags}
}

// Addr returns the address that the replica chose at its first start.
func (r *Replica) Addr() string { return r.addr }

// Close kills the replica. It reports one that had died by itself, or recovered from a panic.
func (r *Replica) Close() error { return errors.Join(r.Kill(), r.checkLog()) }

// Start returns once the replica listens, at the address that it had before.
func (r *Replica) Start(ctx context.Context) error {
	log, err := os.OpenFile(r.log, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	start, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	cmd := exec.Command(r.binary, append([]string{"serve", "--listen=" + r.addr, "--http-listen="}, r.flags...)...)
	cmd.Env = []string{"STOCKSHARD_DSN=" + r.dsn} // and none of the user's settings
	cmd.Stderr, cmd.SysProcAttr = log, replicaAttr()
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", r.Name, err)
	}
	exited := make(chan struct{})
	r.cmd, r.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState has the result
	}()

	err = Await(ctx, r.Name+" to start", func() (bool, error) {
		text, err := io.ReadAll(io.NewSectionReader(log, start, 1<<20))
		if match := servingLine.FindSubmatch(text); match != nil {
			r.addr = string(match[1])
			return true, nil
		}
		return false, errors.Join(err, r.checkAlive())
	})
	if err != nil {
		_ = r.Kill() // err says more
	}
	return err
}

// Kill ends the replica with SIGKILL.
func (r *Replica) Kill() error {
	_, err := r.end(syscall.SIGKILL)
	return err
}

// Stop ends the replica with SIGTERM, which it must answer with a clean exit. There is no timeout here,
// because the replica limits how long its own stop takes.
func (r *Replica) Stop() error {
	state, err := r.end(syscall.SIGTERM)
	if err == nil && !state.Success() {
		return fmt.Errorf("%s did not stop cleanly (%s): see %s", r.Name, state, r.log)
	}
	return err
}

func (r *Replica) end(signal os.Signal) (*os.ProcessState, error) {
	if r.cmd == nil {
		return nil, nil
	}
	defer func() { r.cmd = nil }()
	if err := r.checkAlive(); err != nil {
		return nil, err
	}
	if err := r.cmd.Process.Signal(signal); err != nil {
		return nil, err
	}
	<-r.exited
	return r.cmd.ProcessState, nil
}

func (r *Replica) checkAlive() error {
	select {
	case <-r.exited:
		return fmt.Errorf("%s ended by itself (%s): see %s", r.Name, r.cmd.ProcessState, r.log)
	default:
		return nil
	}
}

func (r *Replica) checkLog() error {
	text, err := os.ReadFile(r.log)
	if bytes.Contains(text, []byte("panic")) {
		return fmt.Errorf("%s panicked: see %s", r.Name, r.log)
	}
	return err
}

func (r *Replica) awaitHealth(ctx context.Context, serving bool) error {
	conn, err := grpc.NewClient("passthrough:///"+r.addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	want := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if serving {
		want = grpc_health_v1.HealthCheckResponse_SERVING
	}
	return Await(ctx, fmt.Sprintf("%s to report %s", r.Name, want), func() (bool, error) {
		// An error needs no handling, as it leaves a status that is not the one wanted.
		health, _ := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		return health.GetStatus() == want, r.checkAlive()
	})
}
