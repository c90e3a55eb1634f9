package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/stockshard/stockshard/internal/cli/report"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/migrations"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type migrateCmd struct {
	databaseFlags
	Print        bool `help:"Print the SQL for a DBA to run, and connect to nothing."`
	PrintVSchema bool `name:"print-vschema" help:"Print the VSchema that shards a Vitess keyspace by event, and connect to nothing."`
	Unlock       bool `env:"STOCKSHARD_MIGRATE_UNLOCK" help:"Allow the new formats, for good. First replace every older replica."`
}

func (c *migrateCmd) Run(ctx context.Context, out output) error {
	if c.Print && c.PrintVSchema {
		return errors.New("give --print or --print-vschema, not both")
	}
	if c.PrintVSchema {
		return out.printValue(migrations.VSchema, json.RawMessage(migrations.VSchema))
	}
	if c.Print {
		sql := schema.SQL(c.Unlock)
		return out.printValue(sql, map[string]string{"sql": sql})
	}
	if !c.given() {
		return errNoDSN
	}
	from, to, err := schema.Migrate(ctx, c.source())
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Migrated the schema from version %d to %d.\n", from, to)
	if from == to {
		text = fmt.Sprintf("The schema is up to date, at version %d.\n", to)
	}
	if c.Unlock {
		if err := schema.Unlock(ctx, c.source()); err != nil {
			return err
		}
		text += "The database is unlocked: events may use the new formats, and older releases can't start on it.\n"
	}
	return out.printValue(text, map[string]int{"from_version": from, "to_version": to})
}

type doctorCmd struct{ databaseFlags }

func (*doctorCmd) Help() string {
	return "With a DSN it checks that database directly. Otherwise it asks the server to check its own."
}

func (c *doctorCmd) Run(ctx context.Context, command *kong.Context, r *remote, out output) error {
	if typed(command, "server") && (typed(command, "dsn") || typed(command, "dsn-file")) {
		return errors.New("give --dsn or --server, not both")
	}
	var (
		response *stockshardv1.CheckDatabaseResponse
		heading  string
		err      error
	)
	// An explicit --server wins over STOCKSHARD_DSN, which may be set for serve.
	if !c.given() || typed(command, "server") {
		heading = "Checked through " + r.Server
		response, err = checkThroughServer(ctx, r)
	} else {
		heading = "Checked directly, with the DSN"
		response, err = checkDirectly(ctx, c.source())
	}
	if err != nil {
		return err
	}
	if err := out.print(heading+".\n\n"+report.Checks(response.GetChecks()), response); err != nil {
		return err
	}
	for _, check := range response.GetChecks() {
		if check.GetResult() == stockshardv1.CheckResult_CHECK_RESULT_FAILURE {
			return fmt.Errorf("the database fails the check of %s", check.GetName())
		}
	}
	return nil
}

func checkThroughServer(ctx context.Context, r *remote) (*stockshardv1.CheckDatabaseResponse, error) {
	c, err := r.connect()
	if err != nil {
		return nil, err
	}
	return c.Admin().CheckDatabase(ctx, &stockshardv1.CheckDatabaseRequest{})
}

func checkDirectly(ctx context.Context, source connect.Source) (*stockshardv1.CheckDatabaseResponse, error) {
	checks, err := schema.Diagnose(ctx, source)
	if err != nil {
		return nil, err
	}
	var response stockshardv1.CheckDatabaseResponse
	for _, check := range checks {
		response.Checks = append(response.Checks, &stockshardv1.DatabaseCheck{
			Name: check.Name, Result: stockshardv1.CheckResult(check.Result), Found: check.Found, Advice: check.Advice,
		})
	}
	return &response, nil
}

// typed reports whether a flag is on the command line, rather than in its variable.
func typed(command *kong.Context, flag string) bool {
	return slices.ContainsFunc(command.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == flag })
}
