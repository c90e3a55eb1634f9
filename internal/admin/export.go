package admin

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// Export passes every reservation of one snapshot to emit, a page at a time.
//
// An open snapshot keeps the database from purging old rows, and other exports wait for its
// connection. So if one call of emit takes longer than stallTimeout, the snapshot is let go at once,
// and Export fails when that call returns.
func (s *Service) Export(ctx context.Context, eventID string, stallTimeout time.Duration, emit func([]*sale.Reservation) error) error {
	stalled := reason.Errorf(reason.Overloaded,
		"the export's reader stalled for %s, so its snapshot was let go; export again, to a file if the reader is slow",
		event.FormatDuration(stallTimeout))
	ctx, letGo := context.WithCancel(ctx)
	defer letGo()
	return s.store.Export(ctx, eventID, s.pace, func(page []*sale.Reservation) error {
		timer := time.AfterFunc(stallTimeout, letGo)
		err := emit(page)
		if inTime := timer.Stop(); !inTime && err == nil {
			return stalled
		}
		return err
	})
}
