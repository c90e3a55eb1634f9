package store

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
)

// A CheckResult grades one aspect of the database.
type CheckResult uint8

// The results.
const (
	CheckOK      CheckResult = iota + 1
	CheckWarning             // the service runs, but slower or less safely than it could
	CheckFailure             // it can't run, or can lose acknowledged orders
)

// A Check is one finding about the database.
type Check struct {
	Name   string
	Result CheckResult
	Found  string
	Advice string // empty if the result is OK

	fatal bool // a failure of it keeps the service from starting
}

// grade returns a check that is OK if ok, and otherwise has the given result.
func grade(name, found string, ok bool, otherwise CheckResult, advice string) Check {
	if ok {
		return Check{Name: name, Result: CheckOK, Found: found}
	}
	return Check{Name: name, Result: otherwise, Found: found, Advice: advice}
}

func (c Check) required() Check {
	c.fatal = c.Result == CheckFailure
	return c
}

func (c Check) refusal() error {
	return fmt.Errorf("the database's %s is %s; %s", c.Name, c.Found, c.Advice)
}

// Diagnose checks a database's settings, schema and grants. It changes nothing.
func Diagnose(ctx context.Context, dsn string) ([]Check, error) {
	d, err := identify(ctx, dsn)
	if err != nil {
		return nil, err
	}
	db, err := d.open(shortSession)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if err := db.PingContext(ctx); err != nil {
		return nil, connectError(d.cfg, err)
	}
	return d.diagnose(ctx, db, DefaultConnections)
}

// Diagnose checks the store's own database.
func (s *Store) Diagnose(ctx context.Context) ([]Check, error) {
	checks, err := s.database.diagnose(ctx, s.admin.db, s.connections())
	return checks, classify(err)
}

func (s *Store) connections() (n int) {
	for _, p := range s.pools() {
		n += p.db.Stats().MaxOpenConnections
	}
	return n
}

func (s *Store) checkAtStart(ctx context.Context, log *slog.Logger) error {
	if err := s.admin.db.PingContext(ctx); err != nil {
		return connectError(s.database.cfg, err)
	}
	checks, err := s.database.check(ctx, s.admin.db, func(_ *sql.DB, vars variables) ([]Check, error) { return vars.checkSafety(), nil })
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

// check judges the settings of each MySQL server by settings, and then the schema.
func (d database) check(ctx context.Context, db *sql.DB, settings func(*sql.DB, variables) ([]Check, error)) ([]Check, error) {
	checks, err := d.checkShards(ctx, db, func(db *sql.DB) ([]Check, error) {
		vars, err := readVariables(ctx, db)
		if err != nil {
			return nil, err
		}
		return settings(db, vars)
	})
	if err != nil {
		return nil, err
	}
	vtgate, err := d.checkVtgate(ctx, db)
	if checks = append(checks, vtgate...); err != nil || slices.ContainsFunc(vtgate, func(c Check) bool { return c.fatal }) {
		return checks, err // it may not find the tables
	}
	schemaCheck, err := checkSchema(ctx, db)
	return append(checks, schemaCheck), err
}

func (d database) diagnose(ctx context.Context, db *sql.DB, connections int) ([]Check, error) {
	var writable bool
	checks, err := d.check(ctx, db, func(db *sql.DB, vars variables) ([]Check, error) {
		writable = !isOn(vars["read_only"]) && !vars.logsStatements()
		var dataBytes int64
		err := db.QueryRowContext(ctx, "SELECT COALESCE(SUM(data_length + index_length), 0) "+
			"FROM information_schema.tables WHERE table_schema = DATABASE()").Scan(&dataBytes)
		return append(vars.checkSafety(), vars.checkCapacity(dataBytes, connections)...), err
	})
	switch {
	case err != nil:
		return nil, err
	case d.vitess: // the tablets hold MySQL's connections and grants
		return slices.DeleteFunc(checks, func(c Check) bool { return c.Name == "max_connections" }), nil
	case !writable || checks[len(checks)-1].Result != CheckOK:
		return checks, nil // grants are probed by writes to the schema's tables
	}
	grants, err := checkGrants(ctx, db)
	return append(checks, grants...), err
}

func checkSchema(ctx context.Context, db *sql.DB) (Check, error) {
	found, err := readSchema(db.QueryRowContext(ctx, schemaQuery))
	if errorNumber(err) == erTableDenied {
		return grade("schema", "unreadable", false, CheckFailure, "grant SELECT on schema_versions to this user").required(), nil
	}
	text := fmt.Sprintf("version %d", found.version)
	if found.version == 0 {
		text = "missing"
	}
	return grade("schema", text, found.fault() == "", CheckFailure, found.fault()).required(), err
}

// neededGrants lists the tables that the service writes, each with a column that it
// updates, or none if it only appends.
var neededGrants = []struct {
	table, updated string
	deletes        bool
}{
	{"events", "revision", true},
	{"stock", "remaining", true},
	{"reservations", "version", true},
	{"allowances", "used", true},
	{"ticket_returns", "", true},
	{"queue", "", true},
	{"changes", "seq", true},
	{"feeds", "last_seq", true},
	{"ledger", "", true},
	{"history", "", false},
	{"rate_limits", "calls", false},
}

var excessGrant = regexp.MustCompile(`^GRANT .*?\b(ALL PRIVILEGES|SUPER|DROP|ALTER|FILE)\b.* ON `)

// checkGrants tries statements that match no row, which sees through roles and
// wildcards as reading SHOW GRANTS would not.
func checkGrants(ctx context.Context, db *sql.DB) ([]Check, error) {
	var missing []string
	for _, g := range neededGrants {
		probes := []string{"SELECT * FROM " + g.table, "INSERT INTO " + g.table + " SELECT * FROM " + g.table}
		if g.updated != "" {
			probes = append(probes, "UPDATE "+g.table+" SET "+g.updated+" = 1")
		}
		if g.deletes {
			probes = append(probes, "DELETE FROM "+g.table)
		}
		for _, probe := range probes {
			_, err := db.ExecContext(ctx, probe+" WHERE 1 = 0")
			if verb, _, _ := strings.Cut(probe, " "); errorNumber(err) == erTableDenied {
				missing = append(missing, verb+" on "+g.table)
			} else if err != nil {
				return nil, err
			}
		}
	}
	found := "all that the service needs"
	if len(missing) > 0 {
		found = "lacks " + strings.Join(missing, ", ")
	}
	const least = "GRANT SELECT, INSERT, UPDATE, DELETE on this database"
	excess, err := findExcessGrant(ctx, db)
	return []Check{
		grade("grants", found, len(missing) == 0, CheckFailure, least+" to the user that serves"),
		grade("excess grants", excess, excess == "none", CheckWarning, "keep this user for migrations, and serve as one with only "+least),
	}, err
}

func findExcessGrant(ctx context.Context, db *sql.DB) (string, error) {
	grants, err := show(ctx, db, "GRANTS")
	for _, grant := range grants {
		if m := excessGrant.FindStringSubmatch(grant[0]); m != nil {
			return m[1], nil
		}
	}
	return "none", err
}
