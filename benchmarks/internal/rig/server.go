package rig

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	// patience bounds a server's start and its stop.
	patience    = 30 * time.Second
	logTail     = 20 // lines
	connections = 4  // to each server, as in the ghz scenarios
)

// command returns a child that ends with ctx, and that sees none of the variables
// by which the user may have changed stockshard's settings.
func command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "STOCKSHARD_") || strings.HasPrefix(v, "OTEL_")
	}), env...)
	cmd.SysProcAttr = childAttr()
	return cmd
}

// output runs a command to its end.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout, nil
}

// A Server is a process that serves gRPC: a replica of stockshard, or a rival.
type Server struct {
	Admin pb.AdminServiceClient

	addrs addresses
	conns []*grpc.ClientConn
	cmd   *exec.Cmd
	done  chan struct{}
	log   []string // the last lines; complete once done is closed
}

// addresses are what a server logs once it is ready.
type addresses struct{ Msg, GRPC, HTTP string }

func startReplica(ctx context.Context, binary, dsn string, env ...string) (*Server, error) {
	return startServer(ctx, append(env, "STOCKSHARD_DSN="+dsn),
		binary, "serve", "--listen=127.0.0.1:0", "--http-listen=127.0.0.1:0", "--log-format=json")
}

func startServer(ctx context.Context, env []string, args ...string) (*Server, error) {
	s := &Server{cmd: command(ctx, env, args...), done: make(chan struct{})}
	log, err := s.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	ready := make(chan addresses, 1)
	go func() {
		defer close(s.done)
		s.follow(log, ready)
		_ = s.cmd.Wait() // stop reads the result
	}()
	select {
	case s.addrs = <-ready:
		err = s.connect(ctx)
	case <-s.done:
		return nil, s.failure("did not start")
	case <-time.After(patience):
		err = fmt.Errorf("%s was not ready within %s", s.cmd, patience)
	}
	if err != nil {
		_ = s.stop() // err says more
		return nil, err
	}
	return s, nil
}

func (s *Server) follow(log io.Reader, ready chan<- addresses) {
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		s.log = append(s.log[max(0, len(s.log)-logTail):], line)
		var addrs addresses
		if ready != nil && json.Unmarshal([]byte(line), &addrs) == nil && addrs.Msg == "serving" {
			ready <- addrs
			ready = nil
		}
	}
}

// connect opens the connections now, so that no measured call waits for one.
func (s *Server) connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for range connections {
		conn, err := grpc.NewClient("passthrough:///"+s.addrs.GRPC,
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithDisableRetry(),
			// With fixed flow-control windows, gRPC sends no pings to estimate the bandwidth.
			grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(1<<24))
		if err != nil {
			return err
		}
		s.conns = append(s.conns, conn)
		conn.Connect()
		for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
			if !conn.WaitForStateChange(ctx, state) {
				return fmt.Errorf("connect to %s: %w", s.addrs.GRPC, ctx.Err())
			}
		}
	}
	s.Admin = pb.NewAdminServiceClient(s.conns[0])
	return nil
}

// stop ends the process, and fails unless it was running and stopped cleanly.
func (s *Server) stop() error {
	for _, conn := range s.conns {
		conn.Close()
	}
	select {
	case <-s.done:
		return s.failure("had exited")
	default:
	}
	_ = s.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has just gone
	defer time.AfterFunc(patience, func() { _ = s.cmd.Process.Kill() }).Stop()
	if <-s.done; !s.cmd.ProcessState.Success() {
		return s.failure("did not stop cleanly")
	}
	return nil
}

func (s *Server) failure(what string) error {
	return fmt.Errorf("%s %s (%s); its log ends:\n%s", s.cmd, what, s.cmd.ProcessState, strings.Join(s.log, ""))
}
