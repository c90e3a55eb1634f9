package event

import (
	"cmp"
	"maps"
	"slices"

	"github.com/stockshard/stockshard/shard"
)

// A hot ticket keeps part of its stock, the share, on a row of its own, and Redis accepts orders
// against a copy of that row's count. To the rules, the share is a row like any other. They judge
// an order by the sum of all rows, and only say which row it should take from first.

// ShareRow is the number of the share's row. It comes after every ordinary row.
const ShareRow = maxShardCount

const defaultSharePercent = 90

// HasHot reports whether any ticket is marked hot.
func (s *Settings) HasHot() bool {
	return slices.ContainsFunc(s.Tickets, func(t Ticket) bool { return t.Hot })
}

// SplitShare separates a resource's ordinary rows from the units of its share.
func SplitShare(rows []shard.Row) (ordinary []shard.Row, share int64, found bool) {
	if n := len(rows) - 1; n >= 0 && rows[n].No == ShareRow {
		return rows[:n], rows[n].Units, true
	}
	return rows, 0, false
}

// OpenShares creates a share for each hot ticket that lacks one.
func (d *Draft) OpenShares() error {
	if err := d.CheckLive(); err != nil {
		return err
	}
	for _, t := range d.Tickets {
		if _, open := d.Shares[t.ID]; t.Hot && !open {
			d.Shares[t.ID] = t.shareOf(d.Stock[t.ID])
			d.Note("ticket %s: moved %d of %d to its hot share", t.ID, d.Shares[t.ID], d.Stock[t.ID])
		}
	}
	return nil
}

// CloseShares returns the shares to ordinary rows, and leaves the hot marks on.
func (d *Draft) CloseShares(why string) error {
	if err := d.CheckLive(); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(d.Shares)) {
		d.Note("ticket %s: moved %d from its hot share to its rows, because %s", id, d.Shares[id], why)
	}
	clear(d.Shares)
	return nil
}

// UnmarkHot turns every hot mark off, which returns the shares to ordinary rows.
func (d *Draft) UnmarkHot(why string) error {
	if err := d.CheckLive(); err != nil {
		return err
	}
	for i := range d.Tickets {
		if t := &d.Tickets[i]; t.Hot {
			t.Hot, d.Fenced = false, true
			d.Note("ticket %s: hot: true -> false, because %s", t.ID, why)
		}
	}
	return nil
}

// SettleShares updates the shares after an edit, given the settings and the stock from before it. A
// share is worked out again if its ticket's stock or percentage has changed.
func (d *Draft) SettleShares(before *Settings, stock map[string]int64) {
	maps.DeleteFunc(d.Shares, func(id string, _ int64) bool { return !cmp.Or(d.Ticket(id), &Ticket{}).Hot })
	for _, old := range before.Tickets {
		if _, open := d.Shares[old.ID]; !open {
			continue
		}
		if t := d.Ticket(old.ID); d.Stock[t.ID] != stock[t.ID] || t.SharePercent != old.SharePercent {
			d.Shares[t.ID] = t.shareOf(d.Stock[t.ID])
		}
	}
	d.WasHot = d.WasHot || d.HasHot()
}

func (t *Ticket) shareOf(units int64) int64 {
	return units * cmp.Or(t.SharePercent, defaultSharePercent) / 100
}
