// Withvitess runs the whole-system tests through a private Vitess, whose keyspaces have
// two shards each. It needs bin/vtcombo, which make builds.
//
// Usage:
//
//	withvitess [FLAG OF GO TEST...]
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/migrations"
)

// Two tests run at a time. Each may need two keyspaces, and a TestMain one more.
var keyspaces = []string{"sale_a", "sale_b", "sale_c", "sale_d", "sale_e"}

// packages run one after another, because only one process may use the keyspaces at a time.
var packages = []string{
	"./client",
	"./server",
	"./internal/test/access",
	"./internal/test/admin",
	"./internal/test/batch",
	"./internal/test/event",
	"./internal/test/feed",
	"./internal/test/hot",
	"./internal/test/lifecycle",
	"./internal/test/monitoring",
	"./internal/test/overload",
	"./internal/test/purchase",
	"./internal/test/queue",
	"./internal/test/seats",
	"./internal/test/supply",
	"./internal/test/tickets",
	"./internal/test/vitess",
}

func main() {
	// Catching signals leaves time to remove the servers' files.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "withvitess:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, flags []string, out io.Writer) (err error) {
	if err := requireMySQL(ctx, out); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "stockshard-vitess-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	vitess, err := localdb.StartVitess(ctx, localdb.VitessOptions{
		Dir: dir, Log: out, Program: "bin/vtcombo", Keyspaces: keyspaces, VSchema: []byte(migrations.VSchema),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, vitess.Stop()) }()

	cmd := exec.CommandContext(ctx, "go", slices.Concat(
		[]string{"test", "-json", "-tags=vitess", "-count=1", "-p=1", "-parallel=2", "-timeout=30m", "-skip=" + skipPattern()},
		packages, flags)...)
	cmd.Env = append(os.Environ(), dbtest.EnvDSN+"="+vitess.DSN(""), dbtest.EnvKeyspaces+"="+strings.Join(keyspaces, ","))
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	return errors.Join(report(events, out), cmd.Wait())
}

// requireMySQL passes over the machine's own server, which may be a MariaDB, unless one is named.
func requireMySQL(ctx context.Context, log io.Writer) error {
	if os.Getenv(localdb.EnvMysqld) != "" {
		return nil
	}
	path, err := localdb.MySQL84.Install(ctx, log)
	if err != nil {
		return err
	}
	return os.Setenv(localdb.EnvMysqld, path)
}
