package hot_test

import (
	"bytes"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestAnEventThatHasEndedCostsRedisNothing(t *testing.T) {
	t.Parallel()
	const ticket = "tickets: [{ticket_id: t, capacity: 100, hot: true}]"
	c := harness.NewWithRedis(t)
	var logReads atomic.Int64
	readLog := scriptHash(t, "read_log")
	r := c.Replica(harness.WithRedis(dbtest.NewRedisProxy(t, c.Redis.Redis, func(request []byte) dbtest.RedisAction {
		logReads.Add(int64(bytes.Count(request, readLog)))
		return dbtest.RedisForward
	}).URL()))
	r.Apply(ticket)
	awaitState(r, accept(r).GetReservationId(), "HELD")

	r.Apply("sale_end_time: " + time.Now().Add(-time.Hour).UTC().Format(time.RFC3339) + "\n" + ticket)
	harness.Await(t, "the log to be left alone for longer than any pause of a log writer", func() bool {
		before := logReads.Load()
		c.Proxy.Record(t, dbtest.Every(tag.HotFind)).Await(7)
		return logReads.Load() == before
	})

	before := logReads.Load()
	r.Apply(ticket)
	harness.Await(t, "the writer to start again", func() bool { return logReads.Load() > before })
	assert.NotNil(t, accept(r))
}
