// Package localdb runs a private MySQL, Redis or Vitess for development, tests and benchmarks.
//
// The server listens on a free loopback port, keeps its files in one folder,
// reads no option file, commits durably, and never outlives the process that
// started it. If the machine has no such server, one is put in the user's cache.
// The system's own packages are never changed.
package localdb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/go-sql-driver/mysql"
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
	daemon
	mysqld mysqld
	folder *folder
	flags  []string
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
	return s.begin(ctx, s)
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

// Done returns a channel that is closed when mysqld exits. If nobody asked it
// to, Stop says why. After a Restart, call Done again.
func (s *Server) Done() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process.done
}

func (s *Server) spawn() (*process, error) {
	if err := os.RemoveAll(s.folder.path(pidFile)); err != nil {
		return nil, err
	}
	cmd := exec.Command(s.mysqld.path, s.mysqld.serveFlags(s.folder, s.port, s.flags)...)
	cmd.Dir = s.folder.path(dataDir)
	return s.folder.spawn(cmd)
}

func (s *Server) release() error { return s.folder.close() }

func (s *Server) ready(ctx context.Context) (bool, error) {
	err := s.logIn(ctx)
	if _, refused := errors.AsType[*mysql.MySQLError](err); refused {
		return false, err
	}
	return err == nil, nil
}

func (s *Server) logIn(ctx context.Context) error {
	// mysqld writes this file once it has the port. Until then, the port may
	// be someone else's.
	if _, err := os.Stat(s.folder.path(pidFile)); err != nil {
		return err
	}
	return runStatement(ctx, s.config(""), "SELECT 1")
}

// runStatement runs one statement on a connection of its own.
func runStatement(ctx context.Context, cfg *mysql.Config, statement string) error {
	cfg.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	_, err = db.ExecContext(ctx, statement)
	return errors.Join(err, db.Close())
}

func (s *Server) failure(what string, cause error) error {
	return fmt.Errorf("%s %s: %w%s", s.mysqld, what, cause, s.folder.logTail())
}
