// Matrix runs the tests and the fault suite on each supported database, or on those
// that are named, and ends with a table. It installs the servers that are missing.
//
// Usage:
//
//	matrix [mysql-8.0] [mysql-8.4] [mysql-9] [mariadb-10.11]
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// suites are make's arguments for each column of the table. Races are ours and not a
// database's, so the detector is left to CI.
var suites = [][]string{{"test", "RACE="}, {"test-faults"}}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "matrix:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string, out io.Writer) error {
	all, err := choose(names)
	if err != nil {
		return err
	}
	// The tests would prefer that server to the one under test.
	if err := os.Unsetenv(dbtest.EnvDSN); err != nil {
		return err
	}
	var rows []row
	for _, series := range all {
		fmt.Fprintf(out, "\n== %s\n", series)
		rows = append(rows, test(ctx, series, out))
	}
	return report(rows, out)
}

func choose(names []string) ([]localdb.Series, error) {
	supported := localdb.Supported()
	if len(names) == 0 {
		return supported, nil
	}
	chosen := make([]localdb.Series, len(names))
	for i, name := range names {
		at := slices.IndexFunc(supported, func(s localdb.Series) bool { return s.String() == name })
		if at < 0 {
			return nil, fmt.Errorf("%q is not one of the supported databases: %s", name, supported)
		}
		chosen[i] = supported[at]
	}
	return chosen, nil
}

// A row is how one database fared.
type row struct {
	series  localdb.Series
	version string
	results []string // one for each suite that ran
	err     error
}

func test(ctx context.Context, series localdb.Series, out io.Writer) row {
	r := row{series: series}
	if r.version, r.err = use(ctx, series, out); r.err != nil {
		return r
	}
	for _, args := range suites {
		cmd := exec.CommandContext(ctx, "make", args...)
		cmd.Stdout, cmd.Stderr = out, out
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
		start, result := time.Now(), "ok"
		if err := cmd.Run(); err != nil {
			result, r.err = "FAILED", errors.Join(r.err, fmt.Errorf("make %s: %w", args[0], err))
		}
		r.results = append(r.results, fmt.Sprintf("%s (%s)", result, time.Since(start).Round(time.Second)))
	}
	return r
}

// use makes a server of the series the one that tests start, and returns its version.
func use(ctx context.Context, series localdb.Series, log io.Writer) (string, error) {
	path, err := series.Install(ctx, log)
	if err != nil {
		return "", err
	}
	if err := os.Setenv(localdb.EnvMysqld, path); err != nil {
		return "", err
	}
	version, err := runningVersion(ctx)
	if err == nil && !series.Includes(version) {
		err = fmt.Errorf("%s runs as version %s", path, version)
	}
	return version, err
}

// runningVersion starts a server as the tests do, and asks it.
func runningVersion(ctx context.Context) (version string, err error) {
	stop, err := dbtest.Setup(ctx, nil)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, stop()) }()
	db, err := sql.Open("mysql", os.Getenv(dbtest.EnvDSN))
	if err != nil {
		return "", err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, "SELECT VERSION()").Scan(&version)
	return version, err
}

// report prints the table, and returns every failure.
func report(rows []row, out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nDATABASE\tVERSION")
	for _, args := range suites {
		fmt.Fprint(table, "\t", strings.ToUpper(args[0]))
	}
	fmt.Fprintln(table)
	var failures []error
	for _, r := range rows {
		notRun := slices.Repeat([]string{"not run"}, len(suites)-len(r.results))
		fmt.Fprintln(table, strings.Join(slices.Concat([]string{r.series.String(), r.version}, r.results, notRun), "\t"))
		if r.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", r.series, r.err))
		}
	}
	return errors.Join(table.Flush(), errors.Join(failures...))
}
