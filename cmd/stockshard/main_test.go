package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/server"
)

// binary is the real program. The space in its path is for dev to quote.
var binary string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	dir, err := os.MkdirTemp("", "stockshard test")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "stockshard")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it is shipped
	if out, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "go build: %v\n%s", err, out)
		return 1
	}
	return dbtest.Main(m)
}

// shell runs the binary with its own variables and input.
type shell struct {
	t     *testing.T
	env   []string
	stdin string
}

type result struct {
	code           int
	stdout, stderr string
}

func newShell(t *testing.T) shell {
	return shell{t: t, env: slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "STOCKSHARD_") })}
}

// newService starts a server on a new database, and returns a shell aimed at it.
func newService(t *testing.T, dsn string) (_ shell, addr string) {
	t.Helper()
	_, _, err := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)
	s, err := server.Start(t.Context(), server.Config{DSN: dsn, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Stop(context.WithoutCancel(t.Context()))) })
	return newShell(t).with("STOCKSHARD_SERVER=" + s.Addr()), s.Addr()
}

// newSale is newService with the concert on sale.
func newSale(t *testing.T, dsn string) shell {
	t.Helper()
	sh, _ := newService(t, dsn)
	sh.ok("apply ../../examples/events/concert.yaml")
	return sh
}

func (sh shell) with(env ...string) shell {
	sh.env = slices.Concat(sh.env, env)
	return sh
}

func (sh shell) reading(stdin string) shell {
	sh.stdin = stdin
	return sh
}

// command splits line at spaces, and appends more as they are.
func (sh shell) command(line string, more ...string) *exec.Cmd {
	cmd := exec.Command(binary, append(strings.Fields(line), more...)...)
	cmd.Env, cmd.Stdin = sh.env, strings.NewReader(sh.stdin)
	return cmd
}

func (sh shell) run(line string, more ...string) result {
	sh.t.Helper()
	return finish(sh.t, sh.command(line, more...))
}

func finish(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// ok returns the output of a command that must succeed.
func (sh shell) ok(line string) string {
	sh.t.Helper()
	r := sh.run(line)
	require.Zero(sh.t, r.code, "%s: %s", line, r.stderr)
	return r.stdout
}

// fails returns the complaint of a command that must exit with code.
func (sh shell) fails(code int, line string) string {
	sh.t.Helper()
	r := sh.run(line)
	require.Equal(sh.t, code, r.code, "%s: %s%s", line, r.stdout, r.stderr)
	return r.stderr
}

func (sh shell) decode(into proto.Message, line string) {
	sh.t.Helper()
	require.NoError(sh.t, protojson.Unmarshal([]byte(sh.ok(line+" --json")), into))
}

// await repeats a command whose output may be behind, until that matches a pattern.
func (sh shell) await(line, pattern string) {
	sh.t.Helper()
	require.EventuallyWithT(sh.t, func(t *assert.CollectT) {
		out, err := sh.command(line).Output()
		require.NoError(t, err)
		assert.Regexp(t, pattern, string(out))
	}, time.Minute, 100*time.Millisecond)
}
