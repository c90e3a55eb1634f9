package schema

import (
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

// checkAtStart judges a database as a replica does when it starts.
func checkAtStart(t *testing.T, dsn string) error {
	t.Helper()
	d, err := connect.Identify(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)
	return CheckAtStart(t.Context(), d, slog.New(slog.DiscardHandler))
}

var newestVersion = len(allMigrations())

func requireMigration(t *testing.T, dsn string, wantFrom, wantTo int) {
	t.Helper()
	from, to, err := Migrate(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)
	require.Equal(t, []int{wantFrom, wantTo}, []int{from, to})
}

func migrated(t *testing.T) string {
	t.Helper()
	dsn := dbtest.New(t)
	requireMigration(t, dsn, 0, newestVersion)
	return dsn
}

// runScript runs statements one by one, as a DBA's client does.
func runScript(t *testing.T, dsn string, statements ...string) {
	t.Helper()
	db := dbtest.Open(t, dsn)
	db.SetMaxOpenConns(1)
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}

func printedStatements() []string { return strings.Split(strings.TrimSpace(SQL(false)), ";\n") }

func queryStrings(t *testing.T, db *sql.DB, query string) (values []string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		require.NoError(t, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(t, rows.Err())
	return values
}

// dumpSchema returns the recorded versions, and the definition of each table.
func dumpSchema(t *testing.T, dsn string) []string {
	t.Helper()
	db := dbtest.Open(t, dsn)
	dump := queryStrings(t, db, "SELECT CONCAT(version, ' ', oldest_server) FROM schema_versions ORDER BY version")
	for _, table := range queryStrings(t, db, "SHOW TABLES") {
		var definition string
		require.NoError(t, db.QueryRowContext(t.Context(), "SHOW CREATE TABLE "+table).Scan(&table, &definition))
		dump = append(dump, definition)
	}
	return dump
}

func TestMigratingAgainChangesNothing(t *testing.T) {
	t.Parallel()
	dsn := migrated(t)
	want := dumpSchema(t, dsn)
	runScript(t, dsn, "INSERT INTO stock (event_id, resource_id, row_no, remaining, fence) VALUES ('show', 'seat', 0, 7, 1)")

	requireMigration(t, dsn, newestVersion, newestVersion)
	assert.Equal(t, want, dumpSchema(t, dsn))
	assert.Equal(t, []string{"7"}, queryStrings(t, dbtest.Open(t, dsn), "SELECT remaining FROM stock"))
}

func TestConcurrentMigrationsCreateTheDatabaseAndTakeTurns(t *testing.T) {
	t.Parallel()
	dsn := droppedDatabase(t)
	var migrations atomic.Int64
	var runs errgroup.Group
	for range 6 {
		runs.Go(func() error {
			from, to, err := Migrate(t.Context(), connect.Source{DSN: dsn})
			migrations.Add(int64(to - from))
			return err
		})
	}
	require.NoError(t, runs.Wait())
	assert.EqualValues(t, newestVersion, migrations.Load())
	assert.Equal(t, dumpSchema(t, migrated(t)), dumpSchema(t, dsn))
}

func droppedDatabase(t *testing.T) string {
	t.Helper()
	dsn := dbtest.New(t)
	cfg, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	runScript(t, dsn, "DROP DATABASE "+cfg.DBName)
	return dsn
}

func TestAMigrationResumesAfterAnyStatement(t *testing.T) {
	t.Parallel()
	want, statements := dumpSchema(t, migrated(t)), printedStatements()
	for done := 1; done < len(statements)-1; done++ { // The last only unlocks.
		t.Run(fmt.Sprint(done), func(t *testing.T) {
			t.Parallel()
			dsn := dbtest.New(t)
			runScript(t, dsn, statements[:done]...)
			err := checkAtStart(t, dsn)
			require.ErrorContains(t, err, fmt.Sprintf("needs version %d: run `stockshard migrate`", newestVersion))

			_, to, err := Migrate(t.Context(), connect.Source{DSN: dsn})
			require.NoError(t, err)
			assert.Equal(t, newestVersion, to)
			require.NoError(t, Unlock(t.Context(), connect.Source{DSN: dsn})) // By now, it may not look like a new database.
			assert.Equal(t, want, dumpSchema(t, dsn))
		})
	}
}

func TestAMigrationThatLosesItsConnectionCanBeRunAgain(t *testing.T) {
	t.Parallel()
	dsn := dbtest.New(t)
	proxy := dbtest.NewProxy(t, dsn)
	proxy.Drop(t, dbtest.Next(tag.Migrate).Skip(2), dbtest.DropReply) // It takes its lock and reads the version first.
	_, _, err := Migrate(t.Context(), connect.Source{DSN: proxy.DSN()})
	require.ErrorContains(t, err, "0001_schema.sql, which is safe to run again")
	requireMigration(t, dsn, 0, newestVersion)
}

func TestThePrintedSQLGivesTheSameSchema(t *testing.T) {
	t.Parallel()
	dsn, want := dbtest.New(t), dumpSchema(t, migrated(t))
	for range 2 {
		runScript(t, dsn, printedStatements()...)
		assert.Equal(t, want, dumpSchema(t, dsn))
	}
	requireMigration(t, dsn, newestVersion, newestVersion)
}

func TestOnlyANewDatabaseIsUnlockedUnasked(t *testing.T) {
	t.Parallel()
	dsn := dbtest.New(t)
	oldestServer := func() []string {
		return queryStrings(t, dbtest.Open(t, dsn), "SELECT MAX(oldest_server) FROM schema_versions")
	}
	runScript(t, dsn, strings.Split(strings.TrimSpace(allMigrations()[0].sql), ";\n")...)
	requireMigration(t, dsn, 1, newestVersion)
	runScript(t, dsn, printedStatements()...)
	assert.Equal(t, []string{"1"}, oldestServer())

	runScript(t, dsn, strings.Split(strings.TrimSpace(SQL(true)), ";\n")...)
	assert.Equal(t, []string{fmt.Sprint(newestVersion)}, oldestServer())
}

func TestAStartNamesTheFixForAMissingSchema(t *testing.T) {
	t.Parallel()
	err := checkAtStart(t, droppedDatabase(t))
	assert.Regexp(t, "does not exist .* run `stockshard migrate`", err)
	err = checkAtStart(t, dbtest.New(t))
	assert.Regexp(t, "schema is missing.* run `stockshard migrate`", err)
}

func TestAStartAcceptsANewerSchemaOnlyIfItIsCompatible(t *testing.T) {
	t.Parallel()
	dsn := migrated(t)
	record := func(version, oldestServer int) {
		runScript(t, dsn, fmt.Sprintf("INSERT INTO schema_versions VALUES (%d, %d)", version, oldestServer))
	}

	record(newestVersion+1, newestVersion)
	err := checkAtStart(t, dsn)
	require.NoError(t, err)
	requireMigration(t, dsn, newestVersion+1, newestVersion+1)

	record(newestVersion+2, newestVersion+1)
	err = checkAtStart(t, dsn)
	assert.Regexp(t, fmt.Sprintf("schema is version %d.* upgrade stockshard", newestVersion+2), err)
}

func TestTheVSchemaShardsEachTableByItsLeadingKey(t *testing.T) {
	t.Parallel()
	keys, err := wantedShardKeys()
	require.NoError(t, err)
	var sharded []string
	for table, key := range keys {
		sharded = append(sharded, table+" "+key.column+" "+key.vindex)
	}
	assert.ElementsMatch(t, sharded, queryStrings(t, dbtest.Open(t, migrated(t)), "SELECT CONCAT(table_name, ' ', column_name, ' xxhash') "+
		"FROM information_schema.statistics WHERE table_schema = DATABASE() AND index_name = 'PRIMARY' AND seq_in_index = 1"))
}
