package query

import (
	"context"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/flight"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

// Reservations reads and follows the reservations in the database. It is safe for concurrent use.
type Reservations struct {
	store   *store.Store
	catalog *catalog.Catalog
	feed    *feed.Hub
	budget  *admission.Budget
	jobs    *background.Group

	places     *otter.Cache[string, cachedPlaces]
	placeLoads flight.Group[cachedPlaces]
}

// NewReservations returns a reader that does nothing until it is used.
func NewReservations(s *store.Store, c *catalog.Catalog, hub *feed.Hub, budget *admission.Budget, jobs *background.Group) *Reservations {
	return &Reservations{store: s, catalog: c, feed: hub, budget: budget, jobs: jobs, places: newPlacesCache()}
}

// Get reads one reservation.
func (q *Reservations) Get(ctx context.Context, eventID, id string) (*sale.Reservation, error) {
	done, err := q.beginLookup(ctx, eventID)
	if err != nil {
		return nil, err
	}
	defer done()
	return q.store.Reservation(ctx, eventID, id)
}

// List lists an event's reservations after the given id.
func (q *Reservations) List(ctx context.Context, eventID string, f store.Filter, after string, limit int) ([]*sale.Reservation, error) {
	done, err := q.beginLookup(ctx, eventID)
	if err != nil {
		return nil, err
	}
	defer done()
	return q.store.Reservations(ctx, eventID, f, after, limit)
}

// ListAll lists a user's reservations in all events, after the given one.
func (q *Reservations) ListAll(ctx context.Context, f store.Filter, afterEvent, after string, limit int) ([]store.EventOrder, error) {
	done, err := q.awaitReader(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	return q.store.UserReservations(ctx, f, afterEvent, after, limit)
}

// beginLookup checks that the event exists, and waits for a connection, which done gives back.
func (q *Reservations) beginLookup(ctx context.Context, eventID string) (done func(), err error) {
	if _, err := q.catalog.Get(ctx, eventID); err != nil {
		return nil, err
	}
	return q.awaitReader(ctx)
}

// awaitReader refuses a look-up that an overload has kept waiting too long.
func (q *Reservations) awaitReader(ctx context.Context) (done func(), err error) {
	waited, done, err := q.store.AwaitReader(ctx)
	if err != nil {
		return nil, err
	}
	if q.budget.LookupTooLate(waited) {
		done()
		return nil, admission.ErrOverloaded
	}
	return done, nil
}
