package dbtest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
)

// NewRedis starts a Redis of the test's own, with any extra redis-server arguments.
// It is killed when t ends.
func NewRedis(t testing.TB, flags ...string) *localdb.Redis {
	t.Helper()
	return StartRedis(t, localdb.RedisOptions{Flags: flags})
}

// StartRedis is NewRedis with all options but Dir.
func StartRedis(t testing.TB, opts localdb.RedisOptions) *localdb.Redis {
	t.Helper()
	opts.Dir = t.TempDir()
	r, err := localdb.StartRedis(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() {
		r.Kill() // a shutdown would wait for replicas
		assert.NoError(t, r.Stop())
	})
	return r
}
