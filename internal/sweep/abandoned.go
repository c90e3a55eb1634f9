package sweep

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/purchase"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

const purgePage = 1000

// A Purger deletes the orders that ended without a sale, once they are older than Retention.
type Purger struct {
	Store     *store.Store
	Catalog   *catalog.Catalog
	Purchases *purchase.Path
	Pace      store.Pacer
	Retention time.Duration
}

// Start purges until jobs is stopped.
func (p *Purger) Start(jobs *background.Group) {
	more := background.NewSignal()
	jobs.Every(min(time.Minute, p.Retention/2), more, "purge abandoned orders", func(ctx context.Context) error {
		return p.purge(ctx, more)
	})
}

// purge works until it finds no more orders, or has used half of its time. If time runs out, it signals more, to run
// again at once.
func (p *Purger) purge(ctx context.Context, more background.Signal) (failure error) {
	now, err := p.Store.Now(ctx)
	if err != nil {
		return err
	}
	cutoff := now.Add(-p.Retention)
	var failed []string // These events are passed over, or their orders could fill every page.
	for started := time.Now(); time.Since(started) < background.Timeout/2; {
		found, err := p.Store.Abandoned(ctx, cutoff, failed, purgePage)
		if err != nil || len(found) == 0 {
			return cmp.Or(err, failure)
		}
		for eventID, orders := range found {
			if err := p.purgeOrders(ctx, eventID, orders, cutoff); err != nil {
				failed = append(failed, eventID)
				if r := reason.Of(err); r != reason.EventNotFound && r != reason.EventBeingDeleted {
					failure = cmp.Or(failure, fmt.Errorf("event %q: %w", eventID, err))
				}
			}
		}
		if err := p.Pace(ctx); err != nil {
			return err
		}
	}
	more.Send()
	return failure
}

// purgeOrders drops the empty allowances of the orders' users and holders first, because only the orders say who those are.
func (p *Purger) purgeOrders(ctx context.Context, eventID string, orders []*sale.Reservation, cutoff time.Time) error {
	ids, commands := make([]string, len(orders)), make([]sale.Command, len(orders))
	for i, r := range orders {
		ids[i], commands[i] = r.ID, sale.PurgeOrder{ID: r.ID, Since: cutoff}
	}
	subjects, err := p.Store.AmendedHolders(ctx, eventID, ids)
	if err != nil {
		return err
	}
	for _, r := range orders {
		subjects = append(subjects, r.Subjects()...)
	}
	d, failure := p.Store.DropAllowances(ctx, eventID, subjects, "", "")
	if failure != nil {
		return failure
	}
	p.Catalog.Publish(d)
	for _, outcome := range p.Purchases.DoAll(ctx, eventID, commands...) {
		failure = cmp.Or(failure, outcome.Err)
	}
	return failure
}
