package engine

import (
	"context"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// Reservation reads one reservation from the database.
func (e *Engine) Reservation(ctx context.Context, eventID, id string) (*sale.Reservation, error) {
	ev, err := e.catalog.Get(ctx, eventID)
	if err != nil {
		return nil, err
	}
	if e.mayBeAccepted(ev) {
		return e.readAccepted(ctx, ev, id)
	}
	return e.storedReservation(ctx, eventID, id)
}

func (e *Engine) storedReservation(ctx context.Context, eventID, id string) (*sale.Reservation, error) {
	return lookUp(ctx, e, func() (*sale.Reservation, error) { return e.store.Reservation(ctx, eventID, id) })
}

// lookUp runs a caller's query in its turn, unless that comes too late.
func lookUp[V any](ctx context.Context, e *Engine, query func() (V, error)) (none V, err error) {
	waited, done, err := e.store.AwaitReader(ctx)
	if err != nil {
		return none, err
	}
	defer done()
	if e.budget.LookupTooLate(waited) {
		return none, admission.ErrOverloaded
	}
	return query()
}

// Reservations lists a user's reservations, or the event's, after the given id.
func (e *Engine) Reservations(ctx context.Context, eventID, user, after string, limit int) ([]*sale.Reservation, error) {
	if _, err := e.catalog.Get(ctx, eventID); err != nil {
		return nil, err
	}
	return lookUp(ctx, e, func() ([]*sale.Reservation, error) { return e.store.Reservations(ctx, eventID, user, after, limit) })
}

// Events lists events after the given id.
func (e *Engine) Events(ctx context.Context, after string, limit int) ([]event.Record, error) {
	return e.store.Events(ctx, after, limit)
}

// Event reads an event and its stock rows, after any release that is due.
func (e *Engine) Event(ctx context.Context, id string) (*event.Event, map[string][]event.RowStats, error) {
	if err := e.releaseDue(ctx, id); err != nil {
		return nil, nil, err
	}
	return e.store.EventWithStock(ctx, id)
}

// History lists an event's administrative changes after a revision.
func (e *Engine) History(ctx context.Context, eventID string, after int64, limit int) ([]event.HistoryEntry, error) {
	entries, err := e.store.History(ctx, eventID, after, limit)
	if err == nil && len(entries) == 0 && after == 0 {
		return nil, reason.NoSuchEvent(eventID) // even creating one leaves a line
	}
	return entries, err
}

// Export passes all of an event's reservations to emit, from one snapshot.
func (e *Engine) Export(ctx context.Context, eventID string, emit func([]*sale.Reservation) error) error {
	return e.store.Export(ctx, eventID, e.budget.Yield, emit)
}
