package purchase

import (
	"context"
	"errors"

	"github.com/stockshard/stockshard/internal/sale"
)

// The sweep expires holds oldest first. So if many fall due at once, the hold whose tickets a buyer needs may
// stay overdue for a long time. A batch that would refuse an order while holds are overdue therefore ends its
// attempt. The next attempt searches for the overdue holds that could have caused the refusal. If it finds any, it
// only expires them, and the batch is decided in the attempt after that.

const maxExpiries = 512

var errOverdueHolds = errors.New("overdue holds may be in the way of an order")

// checkShortage fails the part if overdue holds may have caused any of its refusals. They can't have if this
// attempt has already searched for the holds of the same tickets and subjects, and found none to expire.
func (p *part) checkShortage(d sale.Decision) error {
	if d.Shortage.Within(p.searched) {
		return nil
	}
	p.batch.Shortage = d.Shortage
	return errOverdueHolds
}

// findExpiries returns an Expire for each overdue hold that may have caused a refusal in the batch's last attempt.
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
