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
	// Format2 adds issued tickets, limits on holders and pools, amendments, transfers, write-offs, overrides and metadata.
	Format2

	NewestFormat = Format2
)

// format returns the oldest format that can hold the settings.
func (s *Settings) format() Format {
	if len(s.identities()) > 0 || slices.ContainsFunc(s.Pools, Pool.Limited) {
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
