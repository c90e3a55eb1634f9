package dbtest

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	code := Main(m)
	if err := goleak.Find(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func scan[T any](t *testing.T, db *sql.DB, query string, args ...any) T {
	t.Helper()
	var v T
	require.NoError(t, db.QueryRowContext(t.Context(), query, args...).Scan(&v))
	return v
}

func run(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statement)
	require.NoError(t, err)
}

func TestNew(t *testing.T) {
	const (
		tables    = "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE()"
		databases = "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?"
	)
	first := Open(t, New(t))
	run(t, first, "CREATE TABLE sales (id INT)")

	var name string
	t.Run("second", func(t *testing.T) {
		second := Open(t, New(t))
		name = scan[string](t, second, "SELECT DATABASE()")
		assert.Zero(t, scan[int](t, second, tables))
		assert.Equal(t, 1, scan[int](t, first, databases, name))
	})
	assert.Zero(t, scan[int](t, first, databases, name))
	assert.Equal(t, 1, scan[int](t, first, tables))
}

func TestSetupUsesTheNamedServer(t *testing.T) {
	dsn := New(t)
	t.Setenv(EnvDSN, dsn)
	stop, err := Setup(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, stop())
	assert.Equal(t, dsn, os.Getenv(EnvDSN))
	assert.NotEqual(t, dsn, New(t))
}

func TestNoServerIsAnError(t *testing.T) {
	dead := NewProxy(t, New(t))
	dead.Drop(t, Every(), DropQuery)
	for dsn, want := range map[string]string{
		dead.DSN(): "does not answer",
		"nonsense": "must look like",
	} {
		t.Setenv(EnvDSN, dsn)
		_, err := Setup(t.Context(), nil)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, EnvDSN)
	}

	t.Setenv(EnvDSN, "")
	_, _, err := Create(t.Context())
	require.ErrorContains(t, err, "call dbtest.Main")
}

func TestRemoveAbandoned(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	folder := func(name string, age time.Duration) string {
		dir := filepath.Join(temp, name)
		require.NoError(t, os.Mkdir(dir, 0o700))
		require.NoError(t, os.Chtimes(dir, time.Time{}, time.Now().Add(-age)))
		return dir
	}
	old, young, foreign := folder(tempPrefix+"1", time.Hour), folder(tempPrefix+"2", 0), folder("other", time.Hour)
	removeAbandoned(t.Context())
	assert.NoDirExists(t, old)
	assert.DirExists(t, young)
	assert.DirExists(t, foreign)
}
