package catalog

import (
	"context"
	"log/slog"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

// A fixture is a catalog behind a proxy, and another replica's way to the database.
type fixture struct {
	*Catalog
	t     *testing.T
	proxy *dbtest.Proxy
	other *store.Store
}

// newFixture allows so many lookups in all.
func newFixture(t *testing.T, lookups int) *fixture {
	t.Helper()
	t.Parallel()
	dsn := dbtest.New(t)
	_, _, err := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)
	open := func(dsn string) *store.Store {
		s, err := store.Open(t.Context(), connect.Source{DSN: dsn}, store.MinConnections, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, s.Close()) })
		return s
	}
	f := &fixture{t: t, proxy: dbtest.NewProxy(t, dsn), other: open(dsn)}
	f.Catalog = New(open(f.proxy.DSN()))
	f.unlisted = rate.NewLimiter(0, lookups)
	return f
}

func (f *fixture) apply(id string, capacity int64, start time.Time) *event.Event {
	f.t.Helper()
	d, err := f.other.Apply(f.t.Context(), &event.Declaration{ID: id, Settings: event.Settings{
		Tickets: []event.Ticket{{ID: "t", Capacity: &capacity}}, Window: event.Window{SaleStart: start}, Paused: true,
	}}, "test", false)
	require.NoError(f.t, err)
	return event.NewEvent(d.Record)
}

// refresh also keeps the list trusted, however slowly the test runs.
func (f *fixture) refresh() []*event.Event {
	f.t.Helper()
	_, upcoming, err := f.Refresh(f.t.Context())
	require.NoError(f.t, err)
	f.index.readAt = time.Now().Add(time.Hour)
	return upcoming
}

func (f *fixture) capacity(id string) int64 {
	f.t.Helper()
	e, err := f.Get(f.t.Context(), id)
	require.NoError(f.t, err)
	return *e.Tickets[0].Capacity
}

func (f *fixture) reason(id string) reason.Reason {
	_, err := f.Get(f.t.Context(), id)
	return reason.Of(err)
}

// loads matches the reads of single events.
var loads = dbtest.Every(tag.CatalogLoad)

// ask starts a load and leaves it running.
func (f *fixture) ask(id string) {
	f.t.Helper()
	gone, cancel := context.WithCancel(f.t.Context())
	cancel()
	_, err := f.Get(gone, id)
	require.ErrorIs(f.t, err, context.Canceled)
}

func TestCrowdSharesOneLookup(t *testing.T) {
	f := newFixture(t, 1)
	f.apply("listed", 1, time.Time{})
	f.refresh()
	f.apply("new", 2, time.Time{})

	loaded, held := f.proxy.Record(t, loads), f.proxy.Hold(t, loads)
	for range 200 {
		f.ask("listed")
		f.ask("new")
	}
	held.Release()
	assert.EqualValues(t, 1, f.capacity("listed"))
	assert.EqualValues(t, 2, f.capacity("new"))
	assert.Equal(t, 2, loaded.Count())
}

func TestUnknownIDsCostOnlyTheAllowedLookups(t *testing.T) {
	const lookups = 5
	for name, want := range map[string]reason.Reason{"current list": reason.EventNotFound, "outdated list": reason.DatabaseUnavailable} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, lookups)
			f.refresh()
			if want == reason.DatabaseUnavailable {
				f.index.readAt = time.Now().Add(-trustFor)
			}
			loaded := f.proxy.Record(t, loads)
			for i := range lookups {
				require.Equal(t, reason.EventNotFound, f.reason("unlisted"+strconv.Itoa(i)))
			}
			for i := range 2000 {
				require.Equal(t, want, f.reason(strconv.Itoa(i)))
			}
			assert.Equal(t, lookups, loaded.Count())
			assert.Empty(t, f.index.ids)
			assert.Zero(t, f.events.EstimatedSize())
		})
	}
}

func TestLoadsLeaveAConnectionForTheHealthCheck(t *testing.T) {
	f := newFixture(t, 20)
	f.refresh()
	held := f.proxy.Hold(t, loads)
	for i := range 20 {
		f.ask(strconv.Itoa(i))
	}
	held.Await(maxLoaders)
	require.NoError(t, f.store.Ping(t.Context()))
	for _, pool := range f.store.PoolStats() {
		assert.Zero(t, pool.Waits, pool.Name)
	}
}

func TestRefreshFollowsAnotherReplica(t *testing.T) {
	f := newFixture(t, 0)
	f.refresh()
	f.apply("e", 1, time.Time{})
	require.Equal(t, reason.EventNotFound, f.reason("e"))
	f.refresh()
	assert.EqualValues(t, 1, f.capacity("e"), "created")

	f.apply("e", 2, time.Time{})
	f.refresh()
	assert.EqualValues(t, 2, f.capacity("e"), "changed")

	d, err := f.other.Edit(t.Context(), "e", "test", event.ActionDelete, (*event.Draft).BeginDelete)
	require.NoError(t, err)
	f.refresh()
	assert.Equal(t, reason.EventNotFound, f.reason("e"), "being deleted")

	_, err = f.other.PurgeEvent(t.Context(), &d.Record, func(context.Context) error { return nil })
	require.NoError(t, err)
	f.apply("e", 3, time.Time{})
	f.refresh()
	assert.EqualValues(t, 3, f.capacity("e"), "created again")
}

func TestFullListingDropsAnEventWhoseDeletionWasMissed(t *testing.T) {
	f := newFixture(t, 0)
	f.Put(f.apply("e", 1, time.Time{}))
	d, err := f.other.Edit(t.Context(), "e", "test", event.ActionDelete, (*event.Draft).BeginDelete)
	require.NoError(t, err)
	_, err = f.other.PurgeEvent(t.Context(), &d.Record, func(context.Context) error { return nil })
	require.NoError(t, err)

	f.proxy.Advance(fullInterval)
	f.refresh()
	assert.Equal(t, reason.EventNotFound, f.reason("e"))
}

func TestOlderRevisionDoesNotReplaceANewer(t *testing.T) {
	f := newFixture(t, 0)
	older, newer := f.apply("e", 1, time.Time{}), f.apply("e", 2, time.Time{})
	f.Put(newer)
	assert.Same(t, newer, f.Put(older))
	assert.EqualValues(t, 2, f.capacity("e"))
}

func TestReadThatFindsNothingKeepsAnEventCreatedSince(t *testing.T) {
	f := newFixture(t, 1)
	f.refresh()
	created := f.apply("other", 7, time.Time{}).Record
	created.ID = "e" // so the database still says what it would have before the creation
	f.proxy.Before(t, loads, func() { f.Put(event.NewEvent(created)) })
	assert.EqualValues(t, 7, f.capacity("e"))
	assert.EqualValues(t, 7, f.capacity("e"))
}

func TestEventCreatedHereIsFoundAfterItsEviction(t *testing.T) {
	f := newFixture(t, 0)
	f.refresh()
	f.Put(f.apply("e", 1, time.Time{}))
	f.events.Invalidate("e")
	assert.EqualValues(t, 1, f.capacity("e"))
}

func TestUpcomingEventSurvivesAFailedLoad(t *testing.T) {
	f := newFixture(t, 0)
	f.apply("open", 1, time.Now().Add(-time.Hour))
	f.apply("soon", 1, time.Now().Add(time.Hour))
	f.proxy.Advance(3 * lookBack) // no later refresh lists them again
	failing := f.proxy.Drop(t, loads, dbtest.DropQuery)
	_, _, err := f.Refresh(t.Context())
	require.Equal(t, reason.DatabaseUnavailable, reason.Of(err))

	failing.Release()
	require.Eventually(t, func() bool { return f.reason("soon") == "" }, time.Minute, 10*time.Millisecond)
	upcoming := f.refresh()
	require.Len(t, upcoming, 1)
	assert.Equal(t, "soon", upcoming[0].ID)
}
