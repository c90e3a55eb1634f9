package event

import (
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
)

// A Format says which servers may work on an event. It is the schema version that they must know.
//
// A server ignores what it doesn't know of an event or an order, and drops that when it writes them back. So
// an event is upgraded when it first uses something new. That moves its fence, and stores its settings in a
// form that older servers refuse. It never goes back.
type Format uint8

// The formats.
const (
	// Format1 is that of the first release.
	Format1 Format = iota + 1
	// Format2 adds all else, such as issued tickets, amendments, allocations, waves, adjustments, seats and large catalogues.
	Format2

	NewestFormat = Format2
)

// These are the bounds of an event in [Format1].
const format1Resources, format1StockRows = 1000, 8192

// format returns the oldest format that can hold the settings.
func (r *Record) format() Format {
	if len(r.issueModes()) > 0 || len(r.Allocations) > 0 ||
		slices.ContainsFunc(r.Tickets, func(t Ticket) bool { return t.Paused || len(t.Waves) > 0 }) ||
		slices.ContainsFunc(r.Pools, func(p Pool) bool { return p.Limited() || p.Seated() || len(p.Waves) > 0 }) ||
		len(r.Tickets)+len(r.Pools) > format1Resources || r.rows() > format1StockRows {
		return Format2
	}
	return Format1
}

// Upgrade gives the event at least the format f, if the database has been unlocked for that.
func (d *Draft) Upgrade(f Format) error {
	switch {
	case f <= d.Format:
	case f > d.Unlocked:
		return NeedsUnlock(d.ID)
	default:
		d.Format, d.Fenced = f, true
	}
	return nil
}

// NeedsUnlock returns the error for an event that can't be upgraded yet.
func NeedsUnlock(eventID string) *reason.Error {
	return reason.Errorf(reason.UnlockRequired, "this needs event %q to be stored in a format that the first release can't read; "+
		"replace every replica of that release, and then run `stockshard migrate --unlock`", eventID)
}
