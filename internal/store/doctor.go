package store

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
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

// Diagnose checks a database's settings, schema and grants. It changes nothing.
func Diagnose(ctx context.Context, dsn string) ([]Check, error) {
	cfg, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	db, err := openDB(cfg, shortSession)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if err := db.PingContext(ctx); err != nil {
		return nil, connectError(cfg, err)
	}
	return diagnose(ctx, db, DefaultConnections)
}

// Diagnose checks the store's own database.
func (s *Store) Diagnose(ctx context.Context) ([]Check, error) {
	checks, err := diagnose(ctx, s.admin.db, s.connections())
	return checks, classify(err)
}

func (s *Store) connections() (n int) {
	for _, p := range s.pools() {
		n += p.db.Stats().MaxOpenConnections
	}
	return n
}

func (s *Store) checkAtStart(ctx context.Context, cfg *mysql.Config, log *slog.Logger) error {
	if err := s.admin.db.PingContext(ctx); err != nil {
		return connectError(cfg, err)
	}
	vars, err := readVariables(ctx, s.admin.db)
	if err != nil {
		return err
	}
	schemaCheck, err := checkSchema(ctx, s.admin.db)
	if err != nil {
		return err
	}
	for _, c := range append(vars.checkSafety(), schemaCheck) {
		if c.fatal {
			return fmt.Errorf("the database's %s is %s; %s", c.Name, c.Found, c.Advice)
		}
		if c.Result == CheckFailure {
			log.Warn("the database is not safe for a real sale", "setting", c.Name, "found", c.Found, "advice", c.Advice)
		}
	}
	return nil
}

func diagnose(ctx context.Context, db *sql.DB, connections int) ([]Check, error) {
	vars, err := readVariables(ctx, db)
	if err != nil {
		return nil, err
	}
	var dataBytes int64
	err = db.QueryRowContext(ctx, "SELECT COALESCE(SUM(data_length + index_length), 0) "+
		"FROM information_schema.tables WHERE table_schema = DATABASE()").Scan(&dataBytes)
	if err != nil {
		return nil, err
	}
	checks := append(vars.checkSafety(), vars.checkCapacity(dataBytes, connections)...)

	schemaCheck, err := checkSchema(ctx, db)
	if err != nil {
		return nil, err
	}
	checks = append(checks, schemaCheck)
	if schemaCheck.Result != CheckOK || isOn(vars["read_only"]) || vars.logsStatements() {
		return checks, nil // grants are probed by statements that these would fail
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
	rows, err := db.QueryContext(ctx, "SHOW GRANTS")
	if err != nil {
		return "", err
	}
	defer rows.Close()
	for rows.Next() {
		var grant string
		if err := rows.Scan(&grant); err != nil {
			return "", err
		}
		if m := excessGrant.FindStringSubmatch(grant); m != nil {
			return m[1], nil
		}
	}
	return "none", rows.Err()
}
