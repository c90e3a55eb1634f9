package main

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// The shipping tests cover the builds that do have a version.
func TestVersionOfAnUnstampedBuild(t *testing.T) {
	t.Parallel()
	_, schema, err := schema.Migrate(t.Context(), connect.Source{DSN: dbtest.New(t)})
	require.NoError(t, err)
	platform := runtime.GOOS + "/" + runtime.GOARCH
	sh := newShell(t).with("STOCKSHARD_SERVER=" + deadAddr(t))

	assert.Equal(t, fmt.Sprintf("stockshard (devel), schema %d, %s %s\n", schema, runtime.Version(), platform), sh.ok("version"))
	assert.JSONEq(t,
		fmt.Sprintf(`{"version": "(devel)", "commit": "", "schema_version": %d, "go_version": %q, "platform": %q}`,
			schema, runtime.Version(), platform),
		sh.ok("version --json"))
}
