package server_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/servertest"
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
		"availability":   {func(int) string { return "e" }, servertest.OK},
		"unknown events": {func(i int) string { return "unknown-" + strconv.Itoa(i) }, "EVENT_NOT_FOUND"},
	} {
		t.Run(name, func(t *testing.T) {
			c := servertest.New(t)
			r := newObserved(t, c)
			r.applyPlenty("e")

			var answered atomic.Int64
			var flood sync.WaitGroup
			start, before := time.Now(), c.Proxy.Queries()
			for caller := range callers {
				flood.Go(func() {
					for i := range each {
						_, err := r.available(t.Context(), tc.event(caller*each+i))
						if reason := servertest.Reason(err); reason == tc.want {
							answered.Add(1)
						} else { // on a machine so busy that the list of events fell behind
							assert.Equal(t, "DATABASE_UNAVAILABLE", reason)
						}
					}
				})
			}
			flood.Wait()
			queries := c.Proxy.Queries() - before
			assert.LessOrEqual(t, float64(queries), queriesAtOnce+queriesPerSecond*time.Since(start).Seconds())
			assert.Positive(t, answered.Load())
		})
	}
}

func TestColdReadersShareOneLoadPerEvent(t *testing.T) {
	t.Parallel()
	const readers = 200
	events := []string{"a", "b"}
	c := servertest.New(t)
	first := newObserved(t, c)
	for _, event := range events {
		first.applyPlenty(event)
	}
	first.Stop()

	r := newObserved(t, c)
	gate := gateQueries(t, c, readsAvailability)
	outcomes := make(chan map[string]int)
	go func() {
		outcomes <- servertest.Rush(readers, func(i int) string {
			_, err := r.available(t.Context(), events[i%len(events)])
			return servertest.Reason(err)
		})
	}()
	r.awaitMetric(readers, "calls_in_flight", "cached")
	r.await("the loads", func() bool { return gate.seen.Load() >= int64(len(events)) })
	assert.EqualValues(t, len(events), gate.seen.Load())
	gate.open()
	assert.Equal(t, map[string]int{servertest.OK: readers}, <-outcomes)
}

func TestCachesAreWarmBeforeAnOpening(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 1, 10, 0, 0, 0, time.UTC)
	c := servertest.New(t)
	c.Proxy.SetClock(now)
	first := newObserved(t, c)
	for event, ahead := range map[string]time.Duration{"soon": time.Minute, "later": time.Hour} {
		first.Apply(fmt.Sprintf("{event_id: %s, sale_start_time: %q, tickets: [{ticket_id: t, capacity: 7}]}", event, now.Add(ahead).Format(time.RFC3339)))
	}
	first.Stop()

	r := newObserved(t, c)
	var others atomic.Int64
	loads := gateQueries(t, c, func(query string) bool {
		if readsAvailability(query) && !strings.Contains(query, "'soon'") {
			others.Add(1)
		}
		return readsAvailability(query)
	})
	loads.open()
	c.Proxy.SetClock(now.Add(time.Minute - 2*time.Second))
	r.await("a second load, so the first has ended", func() bool { return loads.seen.Load() >= 2 })
	assert.Zero(t, others.Load())

	// The first reader needs nothing from the database.
	c.Proxy.Freeze()
	t.Cleanup(c.Proxy.Thaw)
	resp, err := r.GetAvailability(t.Context(), &pb.GetAvailabilityRequest{EventId: "soon"})
	require.NoError(t, err)
	assert.EqualValues(t, 7, resp.GetTickets()[0].GetAvailable())
	assert.Equal(t, pb.SaleState_SALE_STATE_NOT_STARTED, resp.GetTickets()[0].GetSaleState())
}

func TestCachesFollowAnotherReplica(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	here, there := newObserved(t, c), newObserved(t, c)
	shows := func(r observed, want int64) func() bool {
		return func() bool {
			n, err := r.available(t.Context(), "e")
			require.NoError(t, err)
			return n == want
		}
	}

	here.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10}]}")
	assert.True(t, shows(there, 10)(), "a new event is found at once")
	assert.True(t, shows(here, 10)())

	here.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 20}]}")
	assert.True(t, shows(here, 20)(), "a change shows at once where it was made")
	there.await("the change", shows(there, 20))

	require.NoError(t, here.order(t.Context(), "e", "a"))
	there.await("the purchase", shows(there, 19))

	_, err := here.Admin.SetPaused(t.Context(), &pb.SetPausedRequest{EventId: "e", Paused: true})
	require.NoError(t, err)
	assert.Equal(t, "SALE_PAUSED", servertest.Reason(there.order(t.Context(), "e", "b")), "no order is decided on old settings")

	_, err = here.Admin.DeleteEvent(t.Context(), &pb.DeleteEventRequest{EventId: "e"})
	require.NoError(t, err)
	there.await("the deletion", func() bool {
		_, err := there.available(t.Context(), "e")
		return servertest.Reason(err) == "EVENT_NOT_FOUND"
	})
}

func TestNewEventIsFoundDuringAFloodOfUnknownOnes(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	here, there := newObserved(t, c), newObserved(t, c)
	var turnedAway atomic.Int64
	keepCalling(t, 1, func(ctx context.Context, i int64) error {
		if _, err := there.available(ctx, "unknown-"+strconv.FormatInt(i, 10)); servertest.Reason(err) == "EVENT_NOT_FOUND" {
			turnedAway.Add(1)
		}
		return nil
	})
	there.await("the flood", func() bool { return turnedAway.Load() > 200 })

	there.applyPlenty("local")
	require.NoError(t, there.order(t.Context(), "local", "a"))
	here.applyPlenty("remote")
	there.await("the event", func() bool { return there.order(t.Context(), "remote", "a") == nil })
}
