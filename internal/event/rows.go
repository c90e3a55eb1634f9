package event

import (
	"cmp"

	"github.com/stockshard/stockshard/internal/reason"
)

const (
	maxStockRows  = 65_536
	maxShardCount = 1024

	// See "Shard counts" in docs/operating/performance.md.
	defaultShardCount = 16
	// unitsPerRow keeps a small stock on few rows, each of which can serve a batch.
	unitsPerRow = 50
)

// shardCountFor returns the default shard count of a stock.
func shardCountFor(units int64) int64 { return max(1, min(defaultShardCount, units/unitsPerRow)) }

func (r *Record) rows() (rows int) {
	for _, n := range r.Resources() {
		rows += n
	}
	return rows
}

func (r *Record) checkRows(field string) error {
	if rows := r.rows(); rows > maxStockRows {
		return reason.Invalid(field, "would give the event %d stock rows; the most is %d", rows, maxStockRows)
	}
	return nil
}

// resolveShardCounts gives each ticket and pool that declares no shard count its live one, or else the default. The
// defaults shrink if they must, to leave a row for each ticket that could still be added.
func (d *Draft) resolveShardCounts(next *Settings) {
	wanted := make(map[*int64]int64)
	resolve := func(count *int64, live, units int64) {
		*count = cmp.Or(*count, live)
		if *count == 0 {
			wanted[count] = shardCountFor(units)
		}
	}
	x := newIndex(next)
	for i := range next.Tickets {
		if t := &next.Tickets[i]; t.HasStock() {
			units := x.Supply(t.ID).By(endOfTime) + cmp.Or(t.Daily, &DailyRelease{}).Quantity
			resolve(&t.ShardCount, cmp.Or(d.Ticket(t.ID), &Ticket{}).ShardCount, units)
		}
	}
	for i := range next.Pools {
		p := &next.Pools[i]
		resolve(&p.ShardCount, cmp.Or(d.Pool(p.ID), &Pool{}).ShardCount, x.Supply(p.ID).By(endOfTime))
	}
	room := maxStockRows - (maxResources - len(next.Tickets) - len(next.Pools))
	if d.Unlocked < Format2 {
		room = format1StockRows
	}
	room -= (&Record{Settings: *next}).rows()
	for count, n := range wanted {
		*count = max(1, min(n, int64(room/len(wanted))))
	}
}
