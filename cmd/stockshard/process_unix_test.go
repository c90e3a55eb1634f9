//go:build unix

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// daemon is a command that runs until it is stopped.
type daemon struct {
	t      *testing.T
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func (sh shell) start(line string, more ...string) *daemon {
	t := sh.t
	t.Helper()
	d := &daemon{t: t, cmd: sh.command(line, more...), log: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(d.log)
	require.NoError(t, err)
	defer log.Close()
	d.cmd.Stdout, d.cmd.Stderr = log, log
	require.NoError(t, d.cmd.Start())
	go func() {
		defer close(d.exited)
		_ = d.cmd.Wait() // stop returns the exit code
	}()
	t.Cleanup(func() { d.stop(syscall.SIGTERM) })
	return d
}

func (d *daemon) output() string {
	text, err := os.ReadFile(d.log)
	require.NoError(d.t, err)
	return string(text)
}

// await returns the groups of pattern, once the daemon has printed it.
func (d *daemon) await(pattern string) []string {
	d.t.Helper()
	for deadline := time.After(5 * time.Minute); ; {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(d.output()); match != nil {
			return match[1:]
		}
		select {
		case <-d.exited:
			require.FailNow(d.t, "it exited", d.output())
		case <-deadline:
			require.FailNow(d.t, "it never printed "+pattern, d.output())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (d *daemon) stop(signal os.Signal) int {
	_ = d.cmd.Process.Signal(signal) // it may have exited already
	<-d.exited
	return d.cmd.ProcessState.ExitCode()
}

func TestMigrateThenServe(t *testing.T) {
	t.Parallel()
	sh := newShell(t).with("STOCKSHARD_LISTEN=127.0.0.1:0", "STOCKSHARD_HTTP_LISTEN=")
	assert.Contains(t, sh.ok("migrate --print"), "CREATE TABLE")
	sh = sh.with("STOCKSHARD_DSN=" + dbtest.New(t))

	assert.Contains(t, sh.fails(exitFailure, "serve"), "stockshard migrate")
	assert.Contains(t, sh.ok("migrate"), "from version 0 to")
	assert.Contains(t, sh.ok("migrate"), "up to date")

	serve := sh.start("serve --log-format json")
	addr := serve.await(`"(127\.0\.0\.1:\d+)"`)[0]
	assert.Contains(t, sh.ok("status --server "+addr), "No events")
	assert.Contains(t, sh.fails(exitFailure, "serve --listen "+addr), addr)

	assert.Zero(t, serve.stop(syscall.SIGTERM), serve.output())
	for line := range strings.Lines(serve.output()) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}

func TestDev(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// start runs dev and the purchase that it prints.
	start := func() (dev *daemon, sh shell, mysqld int) {
		dev = newShell(t).start("dev --listen 127.0.0.1:0 --http-listen 127.0.0.1:0 --data-dir", dir)
		printed := dev.await(`\n  (.* reserve .* --server (\S+))\n`)
		paste := exec.Command("sh", "-c", printed[0])
		paste.Dir, paste.Env = t.TempDir(), newShell(t).env
		r := finish(t, paste)
		require.Regexp(t, ` CONFIRMED +general=2 `, r.stdout, r.stderr)

		pid, err := os.ReadFile(filepath.Join(dir, "mysql.pid"))
		require.NoError(t, err)
		mysqld, err = strconv.Atoi(strings.TrimSpace(string(pid)))
		require.NoError(t, err)
		return dev, newShell(t).with("STOCKSHARD_SERVER=" + printed[1]), mysqld
	}

	// Handling SIGHUP here keeps dev from inheriting a nohup.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	for run, signal := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		dev, sh, mysqld := start()
		if run == 0 {
			sh.reading("{event_id: concert, tickets: [{ticket_id: general, capacity: 50}]}").ok("apply -")
		}
		assert.Zero(t, dev.stop(signal), dev.output())
		require.ErrorIs(t, syscall.Kill(mysqld, 0), syscall.ESRCH, "mysqld outlived dev")
	}

	dev, sh, mysqld := start()
	var audit stockshardv1.AuditResponse
	sh.decode(&audit, "audit concert")
	assert.Equal(t, int64(6), audit.GetTickets()[0].GetSold(), "every run's purchase is kept")
	assert.Equal(t, int64(50), audit.GetTickets()[0].GetReleased(), "the sample is not applied over an edit")

	require.NoError(t, syscall.Kill(mysqld, syscall.SIGKILL))
	<-dev.exited
	assert.Equal(t, exitFailure, dev.cmd.ProcessState.ExitCode())
	assert.Contains(t, dev.output(), "exited unexpectedly")
}
