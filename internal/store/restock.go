package store

import (
	"maps"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/shard"
)

// storeStock makes the stock rows match a draft. All of them are locked, so it can write absolute
// values.
func storeStock(tx *gorm.DB, d *event.Draft, stock map[string][]stockRow) error {
	if d.Fenced && len(stock) > 0 {
		if err := tx.Model(&stockRow{}).Where("event_id = ?", d.ID).Update("fence", d.Fence).Error; err != nil {
			return err
		}
	}
	counts := maps.Collect(d.Resources())
	if err := dropSurplusRows(tx, d, counts, stock); err != nil {
		return err
	}
	var rows []stockRow
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, changedRows(d, id, counts[id], stock[id])...)
	}
	if len(rows) == 0 {
		return nil
	}
	// Row 0 is updated in place and never replaced. A batch that is locking the resource's rows
	// waits on row 0, and so sees every new row once it gets the lock.
	overwrite := clause.AssignmentColumns([]string{"remaining", "fence", "takes", "conflicts", "fallbacks"})
	return tx.Clauses(clause.OnConflict{DoUpdates: overwrite}).CreateInBatches(rows, 2048).Error
}

func dropSurplusRows(tx *gorm.DB, d *event.Draft, counts map[string]int, stock map[string][]stockRow) error {
	sc := &script{tag: tag.EditWriteStock}
	var removed []string
	for _, id := range slices.Sorted(maps.Keys(stock)) {
		_, hasShare := d.Shares[id]
		surplus := slices.DeleteFunc(slices.Clone(stock[id]), func(row stockRow) bool {
			return row.RowNo >= 0 && row.RowNo < counts[id] || row.RowNo == event.ShareRow && hasShare
		})
		if counts[id] == 0 {
			removed = append(removed, id)
		} else if len(surplus) > 0 {
			s := sc.next(expectation{}).sql("DELETE FROM stock WHERE event_id = ").str(d.ID).sql(" AND resource_id = ").str(id)
			s.in("row_no", len(surplus), func(i int) { s.int(int64(surplus[i].RowNo)) })
		}
	}
	for some := range slices.Chunk(removed, scanPage) {
		sc.deleteByKey("stock", d.ID, "resource_id", some)
	}
	return exec(tx, sc)
}

// changedRows returns the rows to write for a resource that is to have n ordinary rows. It spreads
// the stock evenly over them again only if their total or their number has changed.
func changedRows(d *event.Draft, id string, n int, stored []stockRow) (rows []stockRow) {
	old, oldShare := splitShare(stored)
	write := func(part shard.Row, counters *stockRow) {
		row := stockRow{EventID: d.ID, ResourceID: id, RowNo: part.No}
		if counters != nil {
			row = *counters
		}
		row.Remaining, row.Fence = part.Units, d.Fence
		rows = append(rows, row)
	}
	var oldTotal int64
	for _, row := range old {
		oldTotal += row.Remaining
	}
	share, hasShare := d.Shares[id]
	sameRows := len(old) == n && old[0].RowNo == 0 && old[n-1].RowNo == n-1
	if total := d.Stock[id] - share; !sameRows || total != oldTotal {
		for _, part := range shard.Split(total, n) {
			if sameRows {
				write(part, &old[part.No])
			} else {
				write(part, nil)
			}
		}
	}
	if hasShare && (oldShare == nil || oldShare.Remaining != share) {
		write(shard.Row{No: event.ShareRow, Units: share}, oldShare)
	}
	return rows
}

// splitShare separates a resource's ordinary rows from its share, if it has one.
func splitShare(rows []stockRow) (ordinary []stockRow, share *stockRow) {
	if i := slices.IndexFunc(rows, func(r stockRow) bool { return r.RowNo == event.ShareRow }); i >= 0 {
		return slices.Delete(slices.Clone(rows), i, i+1), &rows[i]
	}
	return rows, nil
}
