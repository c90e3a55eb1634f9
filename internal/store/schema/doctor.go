package schema

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Diagnose checks a database's settings, schema and grants. It changes nothing.
func Diagnose(ctx context.Context, source connect.Source) ([]Check, error) {
	d, err := connect.Identify(ctx, source)
	if err != nil {
		return nil, err
	}
	return DiagnoseFor(ctx, d, connect.DefaultConnections)
}

// CheckAtStart refuses a database that can't keep the guarantees, and logs a warning for
// each setting that could lose acknowledged orders.
func CheckAtStart(ctx context.Context, d connect.Database, log *slog.Logger) error {
	ctx = tag.Doctor.On(ctx)
	db := d.Open(connect.Short)
	defer db.Close()
	if err := db.PingContext(ctx); err != nil {
		return d.Explain(err)
	}
	checks, err := check(ctx, d, db, func(_ *sql.DB, vars variables) ([]Check, error) { return vars.checkSafety(d.Vitess), nil })
	if err != nil {
		return err
	}
	for _, c := range checks {
		if c.fatal {
			return c.refusal()
		}
		if c.Result == CheckFailure {
			log.Warn("the database is not safe for a real sale", "setting", c.Name, "found", c.Found, "advice", c.Advice)
		}
	}
	return nil
}

// check runs the settings function on each MySQL server, and then checks vtgate, if there is one,
// and the schema.
func check(ctx context.Context, d connect.Database, db *sql.DB, settings func(*sql.DB, variables) ([]Check, error)) ([]Check, error) {
	checks, err := checkShards(ctx, d, db, func(db *sql.DB) ([]Check, error) {
		vars, err := readVariables(ctx, db)
		if err != nil {
			return nil, err
		}
		return settings(db, vars)
	})
	if err != nil {
		return nil, err
	}
	vtgate, err := checkVtgate(ctx, d, db)
	checks = append(checks, vtgate...)
	if err != nil || slices.ContainsFunc(vtgate, func(c Check) bool { return c.fatal }) {
		return checks, err // A vtgate that fails its checks may not find the tables.
	}
	schemaCheck, err := checkSchema(ctx, db)
	return append(checks, schemaCheck), err
}

// DiagnoseFor is [Diagnose] for a replica that may open the given number of connections.
func DiagnoseFor(ctx context.Context, d connect.Database, connections int) ([]Check, error) {
	ctx = tag.Doctor.On(ctx)
	db := d.Open(connect.Short)
	defer db.Close()
	if err := db.PingContext(ctx); err != nil {
		return nil, d.Explain(err)
	}
	var writable bool
	checks, err := check(ctx, d, db, func(db *sql.DB, vars variables) ([]Check, error) {
		writable = vars.readOnlyBy() == "" && !vars.logsStatements()
		var dataBytes int64
		err := db.QueryRowContext(ctx, "SELECT COALESCE(SUM(data_length + index_length), 0) "+
			"FROM information_schema.tables WHERE table_schema = DATABASE()").Scan(&dataBytes)
		return append(vars.checkSafety(d.Vitess), vars.checkCapacity(dataBytes, connections)...), err
	})
	switch {
	case err != nil:
		return nil, err
	case d.Vitess: // On Vitess, the tablets hold MySQL's connections and grants.
		return slices.DeleteFunc(checks, func(c Check) bool { return c.Name == "max_connections" }), nil
	case !writable || checks[len(checks)-1].Result == CheckFailure:
		return checks, nil // Grants can be probed only by writing to the schema's tables.
	}
	grants, err := checkGrants(ctx, db)
	return append(checks, grants...), err
}

func checkSchema(ctx context.Context, db *sql.DB) (Check, error) {
	found, err := readSchema(db.QueryRowContext(ctx, schemaQuery))
	if connect.ErrorNumber(err) == connect.TableDenied {
		return grade("schema", "unreadable", false, CheckFailure, "grant SELECT on schema_versions to this user").required(), nil
	}
	text := fmt.Sprintf("version %d", found.version)
	if found.version == 0 {
		text = "missing"
	}
	c := grade("schema", text, found.fault() == "", CheckFailure, found.fault()).required()
	if c.Result == CheckOK && found.oldestServer < len(allMigrations()) {
		c = grade("schema", text+", locked", false, CheckWarning, "once no replica of an older release is left, "+
			"run `stockshard migrate --unlock`: until then, calls that need a new format get UNLOCK_REQUIRED")
	}
	c.notMigrated = found.version < len(allMigrations())
	return c, err
}
