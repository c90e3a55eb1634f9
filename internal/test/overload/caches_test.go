package overload_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestFloodOfReadsCostsQueriesByTimeNotByCall(t *testing.T) {
	t.Parallel()
	const (
		callers, each = 8, 500
		// With the replica's own background work, and the unlisted ids let through.
		queriesAtOnce, queriesPerSecond = 100, 25
	)
	for name, tc := range map[string]struct {
		event func(i int) string
		want  string
	}{
		"availability":   {func(int) string { return "e" }, "OK"},
		"unknown events": {func(i int) string { return "unknown-" + strconv.Itoa(i) }, "EVENT_NOT_FOUND"},
	} {
		t.Run(name, func(t *testing.T) {
			c := harness.New(t)
			r := c.Replica(harness.WithHTTP)
			r.Apply(harness.Plenty)

			var answered atomic.Int64
			var flood sync.WaitGroup
			start, sent := time.Now(), c.Proxy.Record(t, dbtest.Every())
			for caller := range callers {
				flood.Go(func() {
					for i := range each {
						_, err := available(t.Context(), r, tc.event(caller*each+i))
						if reason := harness.Reason(err); reason == tc.want {
							answered.Add(1)
						} else { // on a machine so busy that the list of events fell behind
							assert.Equal(t, "DATABASE_UNAVAILABLE", reason)
						}
					}
				})
			}
			flood.Wait()
			assert.LessOrEqual(t, float64(sent.Count()), queriesAtOnce+queriesPerSecond*time.Since(start).Seconds())
			assert.Positive(t, answered.Load())
		})
	}
}

func TestColdReadersShareOneLoadPerEvent(t *testing.T) {
	t.Parallel()
	const readers = 200
	events := []string{"a", "b"}
	c := harness.New(t)
	first := c.Replica(harness.WithHTTP)
	for _, event := range events {
		first.On(event).Apply(harness.Plenty)
	}
	first.Stop()

	r := c.Replica(harness.WithHTTP)
	held := c.Proxy.Hold(t, dbtest.Every(tag.AvailabilityRead))
	outcomes := make(chan map[string]int)
	go func() {
		outcomes <- harness.Rush(readers, func(i int) string {
			_, err := available(t.Context(), r, events[i%len(events)])
			return harness.Reason(err)
		})
	}()
	r.AwaitMetric(readers, "calls_in_flight", "cached")
	held.Await(len(events))
	assert.Len(t, held.Statements(), len(events))
	held.Release()
	assert.Equal(t, map[string]int{"OK": readers}, <-outcomes)
}

func TestCachesAreWarmBeforeAnOpening(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 1, 10, 0, 0, 0, time.UTC)
	c := harness.New(t)
	c.Proxy.SetClock(now)
	first := c.Replica(harness.WithHTTP)
	for event, ahead := range map[string]time.Duration{"soon": time.Minute, "later": time.Hour} {
		first.On(event).Apply(fmt.Sprintf("sale_start_time: %q\n%s", now.Add(ahead).Format(time.RFC3339), harness.OneTicket(7)))
	}
	first.Stop()

	r := c.Replica(harness.WithHTTP)
	loads := c.Proxy.Record(t, dbtest.Every(tag.AvailabilityRead))
	others := c.Proxy.Record(t, dbtest.Every(tag.AvailabilityRead).Without("soon"))
	c.Proxy.SetClock(now.Add(time.Minute - 2*time.Second))
	loads.Await(2) // so the first has ended
	assert.Empty(t, others.Statements())

	// The first reader needs nothing from the database.
	c.Proxy.Freeze()
	t.Cleanup(c.Proxy.Thaw)
	resp, err := r.Stock.GetAvailability(t.Context(), &pb.GetAvailabilityRequest{EventId: "soon"})
	require.NoError(t, err)
	assert.EqualValues(t, 7, resp.GetTickets()[0].GetAvailable())
	assert.Equal(t, pb.SaleState_SALE_STATE_NOT_STARTED, resp.GetTickets()[0].GetSaleState())
}

func TestCachesFollowAnotherReplica(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	here, there := c.Replica(harness.WithHTTP), c.Replica(harness.WithHTTP)
	shows := func(r *harness.Replica, want int64) func() bool {
		return func() bool {
			n, err := available(t.Context(), r, "e")
			require.NoError(t, err)
			return n == want
		}
	}

	here.Apply(harness.OneTicket(10))
	assert.True(t, shows(there, 10)(), "a new event is found at once")
	assert.True(t, shows(here, 10)())

	here.Apply(harness.OneTicket(20))
	assert.True(t, shows(here, 20)(), "a change shows at once where it was made")
	harness.Await(t, "the change", shows(there, 20))

	require.NoError(t, here.HoldOne(t.Context(), "a"))
	harness.Await(t, "the purchase", shows(there, 19))

	_, err := here.Admin.SetPaused(t.Context(), &pb.SetPausedRequest{EventId: "e", Paused: true})
	require.NoError(t, err)
	assert.Equal(t, "SALE_PAUSED", harness.Reason(there.HoldOne(t.Context(), "b")), "no order is decided on old settings")

	_, err = here.Admin.DeleteEvent(t.Context(), &pb.DeleteEventRequest{EventId: "e"})
	require.NoError(t, err)
	harness.Await(t, "the deletion", func() bool {
		_, err := available(t.Context(), there, "e")
		return harness.Reason(err) == "EVENT_NOT_FOUND"
	})
}

func TestNewEventIsFoundDuringAFloodOfUnknownOnes(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	here, there := c.Replica(harness.WithHTTP), c.Replica(harness.WithHTTP)
	var turnedAway atomic.Int64
	keepCalling(t, 1, func(ctx context.Context, i int64) error {
		if _, err := available(ctx, there, "unknown-"+strconv.FormatInt(i, 10)); harness.Reason(err) == "EVENT_NOT_FOUND" {
			turnedAway.Add(1)
		}
		return nil
	})
	harness.Await(t, "the flood", func() bool { return turnedAway.Load() > 200 })

	there.On("local").Apply(harness.Plenty)
	require.NoError(t, there.On("local").HoldOne(t.Context(), "a"))
	here.On("remote").Apply(harness.Plenty)
	harness.Await(t, "the event", func() bool { return there.On("remote").HoldOne(t.Context(), "a") == nil })
}
