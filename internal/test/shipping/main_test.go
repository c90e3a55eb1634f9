//go:build shipping

// Package shipping tests stockshard as its users get it: installed or built from a
// copy of the repository, and run outside the checkout.
package shipping

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	checkout   = "../../.."
	module     = "github.com/stockshard/stockshard"
	releaseTag = "v0.99.0"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

// A shell runs programs in one folder, with its own variables.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// newShell leaves out the settings of stockshard and git that the user may have.
func newShell(t *testing.T, dir string) shell {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "STOCKSHARD_") || strings.HasPrefix(v, "GIT_")
	})
	return shell{t, dir, env}.with("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
}

func (sh shell) with(env ...string) shell {
	sh.env = slices.Concat(sh.env, env)
	return sh
}

func (sh shell) command(ctx context.Context, program, args string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, strings.Fields(args)...)
	cmd.Dir, cmd.Env = sh.dir, sh.env
	return cmd
}

// exits runs a program that must exit with code.
func (sh shell) exits(code int, program, args string) (stdout, stderr string) {
	sh.t.Helper()
	var out, complaints strings.Builder
	cmd := sh.command(sh.t.Context(), program, args)
	cmd.Stdout, cmd.Stderr = &out, &complaints
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(sh.t, err)
	}
	require.Equal(sh.t, code, cmd.ProcessState.ExitCode(), "%s %s: %s%s", program, args, &out, &complaints)
	return strings.TrimSpace(out.String()), strings.TrimSpace(complaints.String())
}

func (sh shell) ok(program, args string) string {
	sh.t.Helper()
	stdout, _ := sh.exits(0, program, args)
	return stdout
}

// publish commits the checkout's files, as they are now, to a new repository.
func publish(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for _, file := range sourceFiles(t) {
		info, err := os.Stat(filepath.Join(checkout, file))
		if errors.Is(err, fs.ErrNotExist) {
			continue // deleted, but not yet in git
		}
		require.NoError(t, err)
		content, err := os.ReadFile(filepath.Join(checkout, file))
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(file)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), content, info.Mode()))
	}
	sh := newShell(t, dir)
	sh.ok("git", "init")
	sh.ok("git", "add --force .")
	sh.ok("git", "-c user.name=test -c user.email=test@example.com commit --message=Release")
	sh.ok("git", "tag "+releaseTag)
	return dir
}

// sourceFiles returns the tracked files. Where git tracks none, as in an unpacked
// archive, it returns those that git would not ignore.
func sourceFiles(t *testing.T) []string {
	t.Helper()
	listed, err := exec.Command("git", "-C", checkout, "ls-files", "-z").Output()
	files := string(listed)
	if err != nil || files == "" {
		empty := t.TempDir()
		newShell(t, empty).ok("git", "init --bare")
		files = newShell(t, checkout).with("GIT_DIR="+empty, "GIT_WORK_TREE=.").ok("git", "ls-files -z --others --exclude-standard")
	}
	return strings.Split(strings.TrimSuffix(files, "\x00"), "\x00")
}

// serve migrates a database and serves from it, in an empty folder and with no
// variable of the user's. It returns a shell there that is aimed at the server.
func serve(t *testing.T, binary, dsn string) shell {
	t.Helper()
	sh := shell{t, t.TempDir(), []string{"STOCKSHARD_DSN=" + dsn}}
	sh.ok(binary, "migrate")

	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := sh.command(context.WithoutCancel(t.Context()), binary, "serve --listen 127.0.0.1:0 --http-listen 127.0.0.1:0")
	cmd.Stderr = log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Signal(os.Interrupt))
		assert.NoError(t, cmd.Wait())
	})

	var addr string
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		text, err := os.ReadFile(log.Name())
		require.NoError(t, err)
		match := regexp.MustCompile(`serving grpc=(\S+) `).FindSubmatch(text)
		require.NotNil(t, match, "%s", text)
		addr = string(match[1])
	}, time.Minute, 20*time.Millisecond)
	return sh.with("STOCKSHARD_SERVER=" + addr)
}

// apply applies an event file.
func (sh shell) apply(binary, event string) {
	sh.t.Helper()
	require.NoError(sh.t, os.WriteFile(filepath.Join(sh.dir, "event.yaml"), []byte(event), 0o600))
	sh.ok(binary, "apply event.yaml")
}

// sold audits the event gig, which must be clean and have one ticket.
func (sh shell) sold(binary string) int64 {
	sh.t.Helper()
	var audit pb.AuditResponse
	require.NoError(sh.t, protojson.Unmarshal([]byte(sh.ok(binary, "audit gig --json")), &audit))
	require.Len(sh.t, audit.GetTickets(), 1)
	return audit.GetTickets()[0].GetSold()
}
