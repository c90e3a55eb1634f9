package rig

import (
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestGhzErrorsAreNotThroughput(t *testing.T) {
	got, err := readGhzReport([]byte(`{"count": 1000, "total": 2000000000, "rps": 500,
		"statusCodeDistribution": {"OK": 600, "ResourceExhausted": 400},
		"latencyDistribution": [{"percentage": 50, "latency": 1000000}, {"percentage": 99, "latency": 7000000}]}`))
	require.NoError(t, err)
	assert.Equal(t, Throughput{Rate: 300, P50: time.Millisecond, P99: 7 * time.Millisecond, Successes: 600, Errors: 400}, got)

	_, err = readGhzReport([]byte(`{}`))
	assert.ErrorContains(t, err, "no call")
}

func TestMetrics(t *testing.T) {
	m := parseMetrics(`# HELP calls_bucket Up to 1
calls_bucket{method="a b",le="1"} 2
calls_bucket{method="c",le="1"} 3
calls_bucket{method="c",le="10"} 7
go_gc_gogc_percent 400
go_gc_gomemlimit_bytes 9.223372036854776e+18
go_sched_gomaxprocs_threads 2
`)
	assert.InDelta(t, 5, m.Sum("calls_bucket", `le="1"`), 0)
	assert.InDelta(t, 12, m.Sum("calls_bucket", ""), 0)
	assert.True(t, math.IsNaN(m.Sum("calls", "")))

	env, err := m.runtimeSettings()
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"GOGC=400", "GOMEMLIMIT=off", "GOMAXPROCS=2"}, env)
	_, err = Metrics{}.runtimeSettings()
	assert.ErrorContains(t, err, "doesn't report")
}

func TestSlowDatabaseIsOneSharedCore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			db    SlowDatabase
			wg    sync.WaitGroup
			start = time.Now()
		)
		for range 3 {
			wg.Go(func() { db.serve(dbtest.Statement{SQL: strings.Repeat("x", 100_000)}) })
		}
		synctest.Wait()
		db.serve(dbtest.Statement{SQL: "x"})
		assert.Equal(t, 3*slice+perQuery+perByte, time.Since(start), "a short query waits for one slice of each long one")

		wg.Wait()
		work := 4*perQuery + 300_001*perByte
		assert.Equal(t, work, time.Since(start), "running side by side gains nothing")
		assert.Equal(t, work, db.Busy())

		time.Sleep(time.Hour)
		start = time.Now()
		db.serve(dbtest.Statement{SQL: "COMMIT"})
		assert.Equal(t, perQuery+6*perByte+commitDelay, time.Since(start), "idle time is not saved up")
	})
}
