package query

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

// Stock is what was left of each of an event's resources at one instant.
type Stock struct {
	Event    *event.Event // as it was then, which may be newer than the one that was asked about
	Left     map[string]int64
	ReadTime time.Time // by the database's clock
	LoadedAt time.Time // by this replica's clock
}

// A StockReader reads an event's stock.
type StockReader func(context.Context, *event.Event) (Stock, error)

// StockFromDatabase returns a reader that asks the database. If the event turns out to have
// changed, it reads again under the new settings.
func StockFromDatabase(s *store.Store, c *catalog.Catalog) StockReader {
	const attempts = 10
	return func(ctx context.Context, e *event.Event) (Stock, error) {
		for range attempts {
			started := time.Now()
			snapshot, err := s.ReadStock(ctx, e)
			if err != nil {
				return Stock{}, err
			}
			if snapshot.Fence == e.Fence {
				return Stock{Event: e, Left: snapshot.Totals(), ReadTime: snapshot.Now, LoadedAt: started}, nil
			}
			if e, err = c.Reload(ctx, e.ID); err != nil {
				return Stock{}, err
			}
		}
		return Stock{}, reason.Errorf(reason.Overloaded, "the event's settings keep changing; try again")
	}
}
