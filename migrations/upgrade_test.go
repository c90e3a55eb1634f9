package migrations_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/shipping/baseline"
	"github.com/stockshard/stockshard/migrations"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

// Each schema version has a fixture: a folder of files that its own code wrote.
const (
	sumFile   = "migration.sha256" // of the migration that made the version
	rowsFile  = "rows.sql"         // a database in mid-sale
	callsFile = "calls.jsonl"      // the calls that came next, and their answers
)

func fixture(version int) string { return filepath.Join("testdata", fmt.Sprintf("%04d", version)) }

func TestReleasedDataOpensWhole(t *testing.T) {
	names, err := fs.Glob(migrations.FS, "*.sql")
	require.NoError(t, err)
	newest := len(names)
	require.NoDirExists(t, fixture(newest+1), "a released migration was removed")
	if _, err := os.Stat(fixture(newest)); baseline.Record == baseline.Replace || (baseline.Record == baseline.Add && err != nil) {
		record(t, fixture(newest), checksum(t, names[newest-1]))
	}

	for i, name := range names {
		dir := fixture(i + 1)
		require.DirExists(t, dir, "%s has no fixture: run tools/breaking.sh record", name)
		require.Equal(t, read(t, dir, sumFile), checksum(t, name),
			"%s was edited: put the change in a new migration, as docs/operating/releases.md says", name)

		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dsn := dbtest.New(t)
			for _, name := range names[:i+1] {
				execute(t, dsn, migration(t, name))
			}
			execute(t, dsn, read(t, dir, rowsFile))

			from, to, err := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
			require.NoError(t, err)
			require.Equal(t, []int{i + 1, newest}, []int{from, to})
			replay(t, dsn, read(t, dir, callsFile))
		})
	}
}

func migration(t *testing.T, name string) string {
	t.Helper()
	text, err := migrations.FS.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

// checksum returns a line as sha256sum prints it.
func checksum(t *testing.T, name string) string {
	t.Helper()
	return fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(unixLines(migration(t, name)))), name)
}

func read(t *testing.T, dir, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, file))
	require.NoError(t, err)
	return unixLines(string(text))
}

// unixLines undoes what git may do to a checkout on Windows.
func unixLines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func execute(t *testing.T, dsn, script string) {
	t.Helper()
	cfg, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	cfg.MultiStatements = true
	_, err = dbtest.Open(t, cfg.FormatDSN()).ExecContext(t.Context(), script)
	require.NoError(t, err)
}
