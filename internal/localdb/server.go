// Package localdb runs a private MySQL or Redis for development, tests and benchmarks.
//
// The server listens on a free loopback port, keeps its files in one folder,
// reads no option file, commits durably, and never outlives the process that
// started it. If the machine has no MySQL or MariaDB, one is installed.
package localdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
)

const (
	loopback = "127.0.0.1"

	startTimeout = 5 * time.Minute // crash recovery on a slow disk
	stopTimeout  = time.Minute
	pollInterval = 20 * time.Millisecond

	// A free port can be taken before mysqld binds it.
	portAttempts = 3
)

// Options configure a Server.
type Options struct {
	// Dir holds the server's files, and is created if need be.
	Dir string
	// Log receives progress meant for people. It may be nil.
	Log io.Writer
	// Flags are extra mysqld flags. They override any setting but the address
	// and the location of files.
	Flags []string
}

// Server is a running private MySQL. It is safe for concurrent use.
type Server struct {
	mysqld mysqld
	folder *folder
	flags  []string
	port   int

	mu      sync.Mutex
	process *process
	ended   bool // process was ended on purpose, so its exit is no failure
	stopped bool
}

// Start starts a server in opts.Dir, and returns once it accepts connections.
// ctx bounds the start only: the server runs until Stop.
func Start(ctx context.Context, opts Options) (*Server, error) {
	folder, err := openFolder(ctx, opts.Dir)
	if err != nil {
		return nil, err
	}
	s := &Server{folder: folder, flags: opts.Flags}
	if err := s.start(ctx, cmp.Or(opts.Log, io.Discard)); err != nil {
		return nil, errors.Join(err, folder.close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, log io.Writer) (err error) {
	if s.mysqld, err = findMysqld(ctx, log); err != nil {
		return err
	}
	if err := s.folder.prepare(ctx, s.mysqld, log); err != nil {
		return err
	}
	fmt.Fprintf(log, "Starting %s in %s\n", s.mysqld, s.folder.dir)
	for range portAttempts {
		if s.port, err = freePort(); err != nil {
			return err
		}
		if err = s.launch(ctx); err == nil || !inUse(s.Addr()) {
			break
		}
	}
	return err
}

// Addr returns the server's host and port.
func (s *Server) Addr() string {
	return net.JoinHostPort(loopback, strconv.Itoa(s.port))
}

// DSN returns the go-sql-driver address of a database, with every privilege.
// It does not create the database. An empty name selects none.
func (s *Server) DSN(database string) string {
	return s.config(database).FormatDSN()
}

func (s *Server) config(database string) *mysql.Config {
	cfg := mysql.NewConfig()
	cfg.User, cfg.Passwd = "root", s.folder.password
	cfg.Net, cfg.Addr = "tcp", s.Addr()
	cfg.DBName = database
	return cfg
}

// Pid returns the process id of mysqld. It changes with each Restart.
func (s *Server) Pid() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process.pid()
}

// Done returns a channel that is closed when mysqld exits. If nobody asked it
// to, Stop says why. After a Restart, call Done again.
func (s *Server) Done() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process.done
}

// Stop shuts the server down and releases its folder, keeping the data. It
// reports a server that had died by itself. Further calls do nothing.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return nil
	}
	s.stopped = true
	var err error
	if !s.ended && s.process.exited() {
		err = s.failure("exited unexpectedly", s.process.status())
	}
	return errors.Join(err, s.shutDown(), s.folder.close())
}

// Kill ends mysqld with SIGKILL, as a crash would, and waits until it is gone.
// The folder stays reserved until Stop.
func (s *Server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	s.process.kill()
}

// Restart starts mysqld again with the same data and address, first shutting
// it down if it is running.
func (s *Server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errors.New("cannot restart the private MySQL after Stop")
	}
	if err := s.shutDown(); err != nil {
		return err
	}
	return s.launch(ctx)
}

func (s *Server) shutDown() error {
	s.ended = true
	if s.process.exited() {
		return nil
	}
	s.process.terminate()
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	if err := s.process.wait(ctx); err != nil {
		return s.failure("did not shut down cleanly", err)
	}
	return nil
}

// launch runs mysqld until it is ready. On failure, nothing is left running.
func (s *Server) launch(ctx context.Context) error {
	if err := os.RemoveAll(s.folder.path(pidFile)); err != nil {
		return err
	}
	cmd := exec.Command(s.mysqld.path, s.mysqld.serveFlags(s.folder, s.port, s.flags)...)
	cmd.Dir = s.folder.path(dataDir)
	p, err := s.folder.spawn(cmd)
	if err != nil {
		return err
	}
	if err := s.awaitReady(ctx, p); err != nil {
		p.kill()
		return s.failure("did not start", err)
	}
	s.process, s.ended = p, false
	return nil
}

func (s *Server) awaitReady(ctx context.Context, p *process) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := s.logIn(ctx)
		if _, refused := errors.AsType[*mysql.MySQLError](err); err == nil || refused {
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

func (s *Server) logIn(ctx context.Context) error {
	// mysqld writes this file once it has the port. Until then, the port may
	// be someone else's.
	if _, err := os.Stat(s.folder.path(pidFile)); err != nil {
		return err
	}
	cfg := s.config("")
	cfg.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (s *Server) failure(what string, cause error) error {
	return fmt.Errorf("%s %s: %w%s", s.mysqld, what, cause, s.folder.logTail())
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
