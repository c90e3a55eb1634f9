// Package schema migrates a database, and checks that its schema and settings can keep the guarantees.
package schema

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/migrations"
)

type migration struct{ name, sql string }

// allMigrations returns the embedded migrations. The first makes version 1.
func allMigrations() []migration {
	names, _ := fs.Glob(migrations.FS, "*.sql") // The names are sorted. Glob fails only on a bad pattern.
	all := make([]migration, len(names))
	for i, name := range names {
		text, _ := migrations.FS.ReadFile(name) // An embedded file can't fail to open.
		all[i] = migration{name, string(text)}
	}
	return all
}

// unlockSQL shuts out the servers that don't know the newest schema, which lets events use the newest format.
func unlockSQL() string {
	return fmt.Sprintf("UPDATE schema_versions SET oldest_server = %[1]d WHERE version = %[1]d", len(allMigrations()))
}

// SQL returns every migration as one script, for a DBA to review and run. It unlocks a new database, or any
// if unlock is set.
func SQL(unlock bool) string {
	var script strings.Builder
	condition := ""
	if !unlock {
		script.WriteString("SET @new_database = NOT EXISTS (SELECT 1 FROM information_schema.tables\n" +
			"  WHERE table_schema = DATABASE() AND table_name = 'schema_versions');\n\n")
		condition = " AND @new_database"
	}
	for _, m := range allMigrations() {
		fmt.Fprintf(&script, "-- %s\n\n%s\n", m.name, addColumn.ReplaceAllStringFunc(m.sql, unlessAdded))
	}
	fmt.Fprintf(&script, "-- Unlocking lets events use the newest format, and keeps older releases from starting.\n%s%s;\n",
		unlockSQL(), condition)
	return script.String()
}

var addColumn = regexp.MustCompile(`(?s)ALTER TABLE (\w+)\s+ADD COLUMN (\w+) (?:[^;']|'[^']*')*;`)

// unlessAdded wraps an ALTER TABLE so that it runs only if its column is missing. The migration files can't
// be written this way themselves, because Vitess would look for the column on only one shard.
func unlessAdded(alter string) string {
	names := addColumn.FindStringSubmatch(alter)
	return fmt.Sprintf("SET @ddl = IF(EXISTS (SELECT 1 FROM information_schema.columns\n"+
		"  WHERE table_schema = DATABASE() AND table_name = '%s' AND column_name = '%s'), 'DO 0',\n"+
		"'%s');\nPREPARE ddl FROM @ddl;\nEXECUTE ddl;",
		names[1], names[2], strings.ReplaceAll(strings.TrimSuffix(alter, ";"), "'", "''"))
}

// Migrate creates the database if need be, brings its schema up to date, and returns the versions
// before and after. It unlocks a new database. Concurrent runs wait for each other.
func Migrate(ctx context.Context, source connect.Source) (from, to int, err error) {
	ctx = tag.Migrate.On(ctx)
	d, err := connect.Identify(ctx, source)
	if err != nil {
		return 0, 0, err
	}
	db := d.Open(connect.Basic)
	defer db.Close()
	if d.Vitess {
		vschema, err := checkVSchema(ctx, d, db)
		if err != nil {
			return 0, 0, err
		}
		if vschema.fatal {
			return 0, 0, vschema.refusal()
		}
	}
	conn, err := db.Conn(ctx)
	if connect.ErrorNumber(err) == connect.BadDatabase {
		if err := create(ctx, d); err != nil {
			return 0, 0, fmt.Errorf("create database %q at %s: %w", d.Name(), d.Addr(), err)
		}
		conn, err = db.Conn(ctx)
	}
	if err != nil {
		return 0, 0, d.Explain(err)
	}
	defer conn.Close()

	// The lock ends with the connection. A lock's name is shared by the whole server, and has at
	// most 64 characters.
	var granted sql.NullBool
	if err := conn.QueryRowContext(ctx, "SELECT GET_LOCK(LEFT(CONCAT('stockshard:', DATABASE()), 64), 600)").Scan(&granted); err != nil {
		return 0, 0, fmt.Errorf("take the migration lock: %w", err)
	}
	if !granted.Bool {
		return 0, 0, errors.New("another migration has been running for 10 minutes; try again when it has ended")
	}
	found, err := readSchema(conn.QueryRowContext(ctx, schemaQuery))
	if err != nil {
		return 0, 0, err
	}
	all := allMigrations()
	for to = found.version; to < len(all); to++ {
		if err := all[to].run(ctx, conn); err != nil {
			return found.version, to, fmt.Errorf("migration %s, which is safe to run again: %w", all[to].name, err)
		}
	}
	if found.version == 0 { // No older server can be using it.
		_, err = conn.ExecContext(ctx, unlockSQL())
	}
	return found.version, to, err
}

// Unlock lets the events of a migrated database use the newest format. From then on, a server of an
// older release can't start, and one that is running refuses each event that has used the format.
func Unlock(ctx context.Context, source connect.Source) error {
	ctx = tag.Migrate.On(ctx)
	d, err := connect.Identify(ctx, source)
	if err != nil {
		return err
	}
	db := d.Open(connect.Basic)
	defer db.Close()
	if _, err := db.ExecContext(ctx, unlockSQL()); err != nil {
		return fmt.Errorf("unlock the database: %w", d.Explain(err))
	}
	return nil
}

// run sends the statements one by one. MySQL has no ADD COLUMN IF NOT EXISTS, so if a column already
// exists, run assumes that an earlier run added it, and goes on.
func (m migration) run(ctx context.Context, conn *sql.Conn) error {
	for statement := range strings.SplitSeq(strings.TrimSpace(strings.ReplaceAll(m.sql, "\r\n", "\n")), ";\n") {
		if _, err := conn.ExecContext(ctx, statement); err != nil && connect.ErrorNumber(err) != connect.DuplicateColumn {
			return err
		}
	}
	return nil
}

func create(ctx context.Context, d connect.Database) error {
	db := d.Named("").Open(connect.Basic)
	defer db.Close()
	_, err := db.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS `"+strings.ReplaceAll(d.Name(), "`", "``")+"`")
	return err
}

const schemaQuery = "SELECT version, oldest_server FROM schema_versions ORDER BY version DESC LIMIT 1"

type storedVersion struct{ version, oldestServer int }

// readSchema returns version 0 for a database that has not been migrated.
func readSchema(row *sql.Row) (s storedVersion, err error) {
	err = row.Scan(&s.version, &s.oldestServer)
	if err == nil || errors.Is(err, sql.ErrNoRows) || connect.ErrorNumber(err) == connect.NoSuchTable {
		return s, nil
	}
	return s, fmt.Errorf("read the schema's version: %w", err)
}

// fault says what to do if this build can't run on the schema. It is empty if the build can.
func (s storedVersion) fault() string {
	switch known := len(allMigrations()); {
	case s.version < known:
		return fmt.Sprintf("this build needs version %d: run `stockshard migrate` with the same DSN", known)
	case s.oldestServer > known:
		return fmt.Sprintf("this build knows only version %d, which can't run on it: upgrade stockshard", known)
	}
	return ""
}
