package purchase

import (
	"context"
	"maps"

	"github.com/stockshard/stockshard/internal/sale"
)

// An outsider may keep a stock row locked. After a wait for a lock has timed out, an event's batches look
// for the rows that have been locked at every look since, and sell from the others. Rows that other batches
// lock for a moment soon drop out of that set, and once it is empty the batches stop looking.

// suspectLocks makes an event's next batch look for locked rows.
func (p *Path) suspectLocks(eventID string) { p.lockedRows.Set(eventID, nil) }

func (p *Path) mayHaveLocks(eventID string) bool {
	_, suspected := p.lockedRows.GetIfPresent(eventID)
	return suspected
}

// avoidLockedRows finds the stock rows that a batch should pass over, and says how it chooses among the rest.
func (a *attempt) avoidLockedRows(ctx context.Context, p *part) error {
	p.LockAllRows = p.batch.LockAllRows
	before, suspected := a.lockedRows.GetIfPresent(p.Event.ID)
	if !suspected || !p.batch.Lane.MovesStock() {
		return nil
	}
	locked, err := a.store.LockedRows(ctx, p.Event.ID)
	if err != nil {
		return err
	}
	maps.DeleteFunc(locked, func(row sale.StockRow, _ bool) bool { return before != nil && !before[row] })
	if len(locked) == 0 {
		a.lockedRows.Invalidate(p.Event.ID)
		return nil
	}
	a.lockedRows.Set(p.Event.ID, locked)
	p.locked, p.LockAllRows = locked, false
	return nil
}

// judgeAroundLocks puts off the orders that need a locked row, unless no other order is left to write. Then
// there is nothing better to do than to wait for the lock.
func (p *part) judgeAroundLocks() sale.Decision {
	d := p.judge()
	if d.Writes.Empty() && p.Snapshot.Locked != nil {
		p.Snapshot.Locked = nil
		d = p.judge()
	}
	return d
}
