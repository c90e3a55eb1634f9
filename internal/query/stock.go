package query

import (
	"cmp"
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

// Stock is what was left of each resource of a page of an event, at one instant.
type Stock struct {
	event.Counts
	ReadTime time.Time // by the database's clock
	LoadedAt time.Time // by this replica's clock
}

// A StockReader reads the stock of a page of an event.
type StockReader func(context.Context, event.Page) (Stock, error)

// attemptsWhileChanging is how often a read begins again because it has found its event changed.
const attemptsWhileChanging = 10

var errChanged = reason.Errorf(reason.Overloaded, "the event's settings keep changing; try again")

// StockFromDatabase returns a reader that asks the database. If the event turns out to have changed, the reader
// reloads it and fails.
func StockFromDatabase(s *store.Store, c *catalog.Catalog) StockReader {
	return func(ctx context.Context, page event.Page) (Stock, error) {
		started := time.Now()
		snapshot, err := s.ReadStock(ctx, page.Event)
		if err != nil {
			return Stock{}, err
		}
		if snapshot.Fence != page.Fence {
			_, err := c.Reload(ctx, page.ID)
			return Stock{}, cmp.Or[error](err, errChanged)
		}
		return Stock{event.Counts{Left: snapshot.Totals(), Adjusted: snapshot.Adjusted}, snapshot.Now, started}, nil
	}
}
