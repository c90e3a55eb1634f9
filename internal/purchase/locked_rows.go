package purchase

import (
	"context"
	"maps"

	"github.com/stockshard/stockshard/internal/sale"
)

// Another database session, such as a DBA's, may keep a stock row locked. So after a wait for a lock has
// timed out, each of the event's batches searches for locked rows. It avoids the rows that every search since
// the timeout has found locked, and sells from the others. A row that another batch locks only for a moment
// soon drops out of that set. Once the set is empty, the batches stop searching.

// suspectLocks makes an event's next batch search for locked rows.
func (p *Path) suspectLocks(eventID string) { p.lockedRows.Set(eventID, nil) }

func (p *Path) mayHaveLocks(eventID string) bool {
	_, suspected := p.lockedRows.GetIfPresent(eventID)
	return suspected
}

// avoidLockedRows finds the locked stock rows that a batch should avoid. If there are any, the batch must not
// lock all rows, even if its last attempt asked for that, because it would wait for the locked ones.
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

// judgeAroundLocks judges the batch, and leaves the orders that need a locked row for a later one. If that
// leaves nothing to write, it judges them again as if no row were locked, and the write waits for the lock.
func (p *part) judgeAroundLocks() sale.Decision {
	d := p.judge()
	if d.Writes.Empty() && p.Snapshot.Locked != nil {
		p.Snapshot.Locked = nil
		d = p.judge()
	}
	return d
}
