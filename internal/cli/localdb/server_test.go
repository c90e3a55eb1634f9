//go:build unix

package localdb

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	patience = time.Minute
	envChild = "LOCALDB_TEST_CHILD"
)

// children are what the test binary does when startChild runs it. Each prints
// a line when it is ready to be killed.
var children = map[string]func(arg string) error{
	"server": func(dir string) error {
		s, err := Start(context.Background(), Options{Dir: dir})
		if err == nil {
			fmt.Println(s.DSN(""))
		}
		return err
	},
	"family": func(string) error {
		cmd := exec.Command("/bin/sh", "-c", "sleep 120 & echo; wait")
		output, input, err := os.Pipe()
		if err != nil {
			return err
		}
		cmd.Stdout, cmd.ExtraFiles = input, []*os.File{os.Stdout}
		if _, err = spawn(cmd); err == nil {
			_, err = io.CopyN(os.Stdout, output, 1)
		}
		return err
	},
}

func TestMain(m *testing.M) {
	child, ok := children[os.Getenv(envChild)]
	if !ok {
		os.Exit(m.Run())
	}
	if err := child(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test ends
}

// startChild returns the child, its first line, and the rest of its output.
func startChild(t *testing.T, name, arg string) (*exec.Cmd, string, io.Reader) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, arg)
	cmd.Env = append(os.Environ(), envChild+"="+name)
	cmd.Stderr = os.Stderr
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	require.NoError(t, stdout.(*os.File).SetReadDeadline(time.Now().Add(startTimeout)))
	output := bufio.NewReader(stdout)
	line, err := output.ReadString('\n')
	require.NoError(t, err)
	require.NoError(t, stdout.(*os.File).SetReadDeadline(time.Now().Add(patience)))
	return cmd, strings.TrimSpace(line), output
}

func start(t *testing.T, opts Options) *Server {
	t.Helper()
	s, err := Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() {
		s.Kill()
		assert.NoError(t, s.Stop())
	})
	return s
}

// connect returns a pool that keeps no connection, and so survives a restart.
func connect(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("mysql", dsn)
	require.NoError(t, err)
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { db.Close() })
	return db
}

func value(t *testing.T, s *Server, query string) string {
	t.Helper()
	var v string
	require.NoError(t, connect(t, s.DSN("")).QueryRowContext(t.Context(), query).Scan(&v))
	return v
}

func execute(t *testing.T, dsn string, statements ...string) {
	t.Helper()
	db := connect(t, dsn)
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
}

func requireGone(t *testing.T, pid int) {
	t.Helper()
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
}

// TestServer follows one folder through its life, as making one takes seconds.
func TestServer(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.Chmod(home, 0o700))
	t.Chdir(home)
	t.Setenv("HOME", home)
	require.NoError(t, os.WriteFile(".my.cnf", []byte("[mysqld]\nno-such-option\n"), 0o600))
	dir := filepath.Join(".hidden", "it's a: naïve $name", strings.Repeat("long", 50))

	var log strings.Builder
	s := start(t, Options{Dir: dir, Log: &log})
	assert.Contains(t, log.String(), "Creating a new database")
	execute(t, s.DSN(""), "CREATE DATABASE shop")
	execute(t, s.DSN("shop"), "CREATE TABLE sales (id INT PRIMARY KEY)", "INSERT INTO sales VALUES (1)")
	const sales = "SELECT COUNT(*) FROM shop.sales"

	t.Run("is durable", func(t *testing.T) {
		for name, want := range map[string]string{
			"log_bin":                        "1",
			"binlog_format":                  "ROW",
			"sync_binlog":                    "1",
			"innodb_flush_log_at_trx_commit": "1",
			"innodb_buffer_pool_size":        "536870912",
			"max_connections":                "1000",
			"performance_schema":             "0",
		} {
			assert.Equal(t, want, value(t, s, "SELECT @@"+name), name)
		}
	})

	t.Run("is private", func(t *testing.T) {
		assert.Equal(t, loopback, value(t, s, "SELECT @@bind_address"))
		for _, user := range []string{"root", "someone"} {
			err := connect(t, user+"@tcp("+s.Addr()+")/").PingContext(t.Context())
			var refusal *mysql.MySQLError
			require.ErrorAs(t, err, &refusal)
			// MySQL challenges an unknown user with a random plugin, which may not be loaded.
			const accessDenied, pluginNotLoaded = "28000", 1524
			assert.True(t, string(refusal.SQLState[:]) == accessDenied || refusal.Number == pluginNotLoaded, refusal)
		}
		for _, name := range []string{passwordFile, initFile, logFile, dataDir} {
			info, err := os.Stat(filepath.Join(dir, name))
			require.NoError(t, err)
			assert.Zero(t, info.Mode().Perm()&0o077, name)
		}
	})

	t.Run("is out of reach of Ctrl-C", func(t *testing.T) {
		group, err := syscall.Getpgid(s.Pid())
		require.NoError(t, err)
		assert.NotEqual(t, syscall.Getpgrp(), group)
	})

	t.Run("keeps its folder to itself", func(t *testing.T) {
		_, err := Start(t.Context(), Options{Dir: dir})
		require.ErrorContains(t, err, "in use by another private MySQL")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		require.Error(t, Remove(ctx, dir))
		assert.Equal(t, "1", value(t, s, sales))
	})

	t.Run("keeps commits and its address over a crash", func(t *testing.T) {
		dsn, pid, done := s.DSN("shop"), s.Pid(), s.Done()
		execute(t, dsn, "INSERT INTO sales VALUES (2)")
		s.Kill()
		<-done
		requireGone(t, pid)

		squatter, err := net.Listen("tcp", s.Addr())
		require.NoError(t, err)
		require.ErrorContains(t, s.Restart(t.Context()), "did not start")
		require.NoError(t, squatter.Close())

		require.NoError(t, s.Restart(t.Context()))
		execute(t, dsn, "INSERT INTO sales VALUES (3)")
		assert.Equal(t, "3", value(t, s, sales))
	})

	t.Run("restarts while running", func(t *testing.T) {
		pid := s.Pid()
		require.NoError(t, s.Restart(t.Context()))
		requireGone(t, pid)
		assert.Equal(t, "3", value(t, s, sales))
	})

	t.Run("stops, even if suspended", func(t *testing.T) {
		require.NoError(t, syscall.Kill(s.Pid(), syscall.SIGSTOP))
		require.NoError(t, s.Stop())
		requireGone(t, s.Pid())
		require.NoError(t, s.Stop())
		require.ErrorContains(t, s.Restart(t.Context()), "after Stop")
	})

	t.Run("quotes the log when it cannot start", func(t *testing.T) {
		_, err := Start(t.Context(), Options{Dir: dir, Flags: []string{"--no-such-flag=1"}})
		require.ErrorContains(t, err, "unknown variable 'no-such-flag=1'")
	})

	t.Run("keeps its data, takes flags, and replaces a lost password", func(t *testing.T) {
		require.NoError(t, os.Remove(filepath.Join(dir, passwordFile)))
		again := start(t, Options{Dir: dir, Flags: []string{"--max-connections=77"}})
		assert.Equal(t, "3", value(t, again, sales))
		assert.Equal(t, "77", value(t, again, "SELECT @@max_connections"))
		assert.NotEqual(t, s.folder.password, again.folder.password)
	})

	t.Run("reports its own death", func(t *testing.T) {
		s := start(t, Options{Dir: dir})
		require.NoError(t, syscall.Kill(s.Pid(), syscall.SIGKILL))
		<-s.Done()
		require.ErrorContains(t, s.Stop(), "exited unexpectedly: signal: killed")
	})

	t.Run("dies with its parent", func(t *testing.T) {
		parent, dsn, _ := startChild(t, "server", dir)
		conn, err := connect(t, dsn).Conn(t.Context())
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, parent.Process.Kill())
		require.Eventually(t, func() bool { return conn.PingContext(t.Context()) != nil }, patience, pollInterval)
		assert.Equal(t, "3", value(t, start(t, Options{Dir: dir}), sales))
	})

	require.NoError(t, Remove(t.Context(), dir))
	assert.NoDirExists(t, dir)
}

func TestInterruptedInitialization(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	// This server gets half way, and hangs.
	original := os.Getenv(mysqlProgram.variable)
	stuck := filepath.Join(t.TempDir(), "mysqld")
	writeScript(t, stuck, `[ "$1" = --version ] && echo "mysqld Ver 8.4.2" && exit; echo junk >ibdata1; sleep 120`)
	t.Setenv(mysqlProgram.variable, stuck)
	result := make(chan error, 1)
	go func() {
		_, err := Start(ctx, Options{Dir: dir})
		result <- err
	}()
	awaitFile(t, filepath.Join(dir, stagingDir, "ibdata1"))
	cancel()
	require.ErrorIs(t, <-result, context.Canceled)

	t.Setenv(mysqlProgram.variable, original)
	assert.Equal(t, "1", value(t, start(t, Options{Dir: dir}), "SELECT 1"))
}

func TestUnusableFolder(t *testing.T) {
	server := filepath.Join(t.TempDir(), "mysqld")
	writeScript(t, server, `echo "mysqld Ver 8.4.2"`)
	t.Setenv(mysqlProgram.variable, server)

	for name, tc := range map[string]struct{ file, content, want string }{
		"another flavor's": {dataDir + "/" + flavorFile, "MariaDB", "was made by MariaDB, which MySQL 8.4.2"},
		"someone else's":   {dataDir + "/notes.txt", "precious", "not a database that stockshard made"},
		"a file":           {"", "precious", "create the data folder"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "db")
			file := filepath.Join(dir, tc.file)
			require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
			require.NoError(t, os.WriteFile(file, []byte(tc.content), 0o600))
			_, err := Start(t.Context(), Options{Dir: dir})
			require.ErrorContains(t, err, tc.want)
			assert.FileExists(t, file)
		})
	}

	_, err := Start(t.Context(), Options{})
	require.ErrorContains(t, err, "needs a data folder")
	_, err = Start(t.Context(), Options{Dir: filepath.Join(t.TempDir(), strings.Repeat("long/", 100))})
	require.ErrorContains(t, err, "bytes long")
}

func TestGrandchildrenDieWithTheParent(t *testing.T) {
	parent, _, output := startChild(t, "family", "")
	require.NoError(t, parent.Process.Kill())
	_, err := io.ReadAll(output) // ends when every process that shares the pipe has
	require.NoError(t, err)
}
