package purchase

import (
	"context"
	"errors"

	"github.com/stockshard/stockshard/internal/sale"
)

// Holds are expired oldest first, so after many have fallen due at once, the one that a buyer needs may
// have long to wait. A batch that would refuse an order while holds are overdue therefore looks for those that
// are in its way, expires them in an attempt of their own, and is decided again.

const maxExpiries = 512

var errOverdueHolds = errors.New("overdue holds may be in the way of an order")

// checkShortage fails the attempt unless its refusals are known not to be caused by overdue holds.
func (p *part) checkShortage(d sale.Decision) error {
	if d.Shortage.Within(p.searched) {
		return nil
	}
	p.batch.Shortage = d.Shortage
	return errOverdueHolds
}

// findExpiries returns the commands that expire the holds in the way of the batch's last attempt.
func (a *attempt) findExpiries(ctx context.Context, p *part) (expiries []sale.Command, _ error) {
	if p.batch.Shortage.Empty() {
		return nil, nil
	}
	holds, err := a.store.OverdueFor(ctx, p.Event.ID, p.batch.Shortage, maxExpiries)
	if err != nil {
		return nil, err
	}
	p.searched, p.batch.Shortage = p.batch.Shortage, sale.Shortage{}
	for _, hold := range holds {
		if !hold.Damaged(p.Event) {
			expiries = append(expiries, sale.Expire{ID: hold.ID})
		}
	}
	return expiries, nil
}
