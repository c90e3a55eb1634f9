package query

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

// startWithEvent returns a cache for event e, and the proxy behind it.
func startWithEvent(t *testing.T) (*AvailabilityCache, *dbtest.Proxy) {
	t.Helper()
	dsn, log := dbtest.New(t), slog.New(slog.DiscardHandler)
	_, _, err := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)
	proxy := dbtest.NewProxy(t, dsn)
	s, err := store.Open(t.Context(), connect.Source{DSN: proxy.DSN()}, store.MinConnections, log)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	events, jobs := catalog.New(s), background.NewGroup(t.Context(), log)
	t.Cleanup(jobs.Stop)
	tickets := []event.Ticket{{ID: "t", Capacity: new(int64(10))}}
	d, err := s.Apply(t.Context(), &event.Declaration{ID: "e", Settings: event.Settings{Tickets: tickets}}, "test", false)
	require.NoError(t, err)
	events.Publish(d)
	return NewAvailabilityCache(events, admission.NewBudget(), jobs, StockFromDatabase(s, events)), proxy
}

// press keeps a backlog of slow purchases in the budget until the test ends.
func press(t *testing.T, b *admission.Budget) {
	t.Helper()
	var callers sync.WaitGroup
	t.Cleanup(callers.Wait)
	for i := range 10 {
		callers.Go(func() {
			for t.Context().Err() == nil {
				if pass, err := b.Enter(admission.Purchase, "hot"); assert.NoError(t, err) {
					time.Sleep(time.Duration(200+13*i) * time.Millisecond)
					b.Leave(pass, true)
				}
			}
		})
	}
	require.Eventually(t, b.UnderPressure, time.Minute, 10*time.Millisecond)
}

func TestAvailabilityIsOlderButStillRefreshedUnderPressure(t *testing.T) {
	t.Parallel()
	c, _ := startWithEvent(t)
	press(t, c.budget)
	for _, stale := range []bool{true, false} {
		require.Eventually(t, func() bool {
			a, err := c.Get(t.Context(), "e")
			return assert.NoError(t, err) && a.Stale() == stale
		}, time.Minute, 10*time.Millisecond)
	}
}

func TestAvailabilityThatFailsFastIsNotLoadedForEachReader(t *testing.T) {
	t.Parallel()
	c, proxy := startWithEvent(t)
	loads := proxy.Drop(t, dbtest.Every(tag.AvailabilityRead), dbtest.DropQuery)
	start := time.Now()
	for range 2000 {
		_, err := c.Get(t.Context(), "e")
		require.Equal(t, reason.DatabaseUnavailable, reason.Of(err))
	}
	assert.LessOrEqual(t, float64(loads.Count()), 1+10*time.Since(start).Seconds())
}

func TestAvailabilityTooOldToUseIsNotServed(t *testing.T) {
	t.Parallel()
	c, proxy := startWithEvent(t)
	a, err := c.Get(t.Context(), "e")
	require.NoError(t, err)
	proxy.Freeze()
	defer proxy.Thaw()

	aged := func(age time.Duration) error {
		old := *a
		old.loadedAt = time.Now().Add(-age)
		c.entries.Set(pageKey{"e", 0}, &old)
		ctx, cancel := context.WithTimeout(t.Context(), 2*Patience)
		defer cancel()
		_, err := c.Get(ctx, "e")
		return err
	}
	require.NoError(t, aged(2*time.Second))
	require.ErrorIs(t, aged(usableFor), context.DeadlineExceeded)
}
