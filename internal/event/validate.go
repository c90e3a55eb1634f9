package event

import (
	"cmp"
	"fmt"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
)

const (
	maxResources = 20_000
	maxCapacity  = 2_000_000_000
	maxDrawUnits = 10_000
	maxDays      = 3660

	defaultHoldTTL    = 10 * time.Minute
	defaultMaxHoldTTL = time.Hour

	// A daily release must start and end within the years that the database holds.
	firstYear, lastYear = 1970, 9000
)

// A Declaration is an event as an organiser wants it. A zero shard count or TTL
// means that it was omitted.
type Declaration struct {
	ID string
	Settings
	Etag string
	// These say which flags were omitted. The maps are by ticket.
	KeepPaused                bool
	KeepHot, KeepTicketPaused map[string]bool
	// FailOnWarning refuses an edit that has warnings.
	FailOnWarning bool
}

// Validate checks all that doesn't depend on the live event. Errors name fields
// by their path in ApplyEventRequest.
func (d *Declaration) Validate() error {
	if err := cmp.Or(
		reason.CheckName("event.event_id", d.ID),
		d.check("event"),
		checkCount("event.per_user_limit", d.PerUserLimit, 0, maxCapacity),
		checkCount("event.max_queued", d.MaxQueued, 0, maxQueueLength),
		checkCount("event.max_queued_per_user", d.MaxQueuedPerUser, 0, maxQueueLength),
		CheckTTL("event.hold_ttl", d.HoldTTL),
		CheckTTL("event.max_hold_ttl", d.MaxHoldTTL),
	); err != nil {
		return err
	}
	if len(d.Tickets) == 0 {
		return reason.Invalid("event.tickets", "is empty; an event needs a ticket")
	}
	if n := len(d.Tickets) + len(d.Pools); n > maxResources {
		return reason.Invalid("event.tickets", "and pools come to %d; the most is %d", n, maxResources)
	}

	x := newIndex(&d.Settings)
	if err := d.validateSeats(x); err != nil {
		return err
	}
	ids, pools := make(names), make(map[string]bool)
	for i, p := range d.Pools {
		path := fmt.Sprintf("event.pools[%d]", i)
		if err := cmp.Or(
			ids.add(path+".pool_id", p.ID),
			checkCount(path+".capacity", p.Capacity, 0, maxCapacity),
			CheckShardCount(path+".shard_count", cmp.Or(p.ShardCount, 1)),
			checkCount(path+".per_user_limit", p.PerUserLimit, 0, maxCapacity),
			checkCount(path+".per_holder_limit", p.PerHolderLimit, 0, maxCapacity),
		); err != nil {
			return err
		}
		pools[p.ID] = true
	}
	issueModes := d.issueModes()
	for i, t := range d.Tickets {
		path := fmt.Sprintf("event.tickets[%d]", i)
		if err := cmp.Or(ids.add(path+".ticket_id", t.ID), t.validate(path), t.validateDraws(path, pools)); err != nil {
			return err
		}
		if issueModes[t.ID] != anonymous && len(t.Draws) > maxIssuedDraws {
			return reason.Invalid(path+".draws", "has %d pools; the most for an issued ticket is %d", len(t.Draws), maxIssuedDraws)
		}
	}
	return d.validateSupply(x)
}

// validateSupply checks the waves and the allocations, which refer to valid tickets and pools.
func (d *Declaration) validateSupply(x index) error {
	for path, id := range d.paths() {
		if supply := x.Supply(id); len(supply.Waves) > 0 {
			if err := supply.validateWaves(path()); err != nil {
				return err
			}
		}
	}
	if n := len(d.Allocations); n > maxAllocations {
		return reason.Invalid("event.allocations", "has %d; the most is %d", n, maxAllocations)
	}
	ids := make(names)
	for i, a := range d.Allocations {
		path := fmt.Sprintf("event.allocations[%d]", i)
		if err := cmp.Or(ids.add(path+".allocation_id", a.ID), a.validate(path, x)); err != nil {
			return err
		}
	}
	return nil
}

// CheckStored checks a record that was read back, in case it was edited by hand.
func (r *Record) CheckStored() error {
	for id, n := range r.Resources() {
		if err := CheckShardCount(id+".shard_count", int64(n)); err != nil {
			return err
		}
	}
	if needed := r.format(); needed > max(r.Format, Format1) {
		return fmt.Errorf("they need format %d, but are stored in format %d", needed, r.Format)
	}
	return (&Declaration{ID: r.ID, Settings: r.Settings}).Validate()
}

// names maps each id to the field that declared it.
type names map[string]string

func (n names) add(field, id string) error {
	if first, ok := n[id]; ok {
		return reason.Invalid(field, "%q is a duplicate of %s", id, first)
	}
	n[id] = field
	return reason.CheckName(field, id)
}

func (t *Ticket) validate(path string) error {
	var stock error
	switch {
	case t.Seated() && t.Daily != nil:
		stock = reason.Invalid(path+".seat_rows", "must be absent beside daily_release; put them on a pool that the ticket draws on")
	case t.Capacity != nil && t.Daily != nil:
		stock = reason.Invalid(path+".capacity", "must be absent beside daily_release")
	case t.Capacity != nil:
		stock = checkCount(path+".capacity", *t.Capacity, 0, maxCapacity)
	case t.Daily != nil:
		stock = t.Daily.validate(path + ".daily_release")
	case len(t.Draws) == 0:
		stock = reason.Invalid(path+".capacity", "is required unless the ticket has draws, seat_rows or a daily_release")
	case t.ShardCount != 0:
		stock = reason.Invalid(path+".shard_count", "has no effect on a ticket without stock of its own; set it on the pool")
	case t.Hot:
		stock = reason.Invalid(path+".hot", "needs a capacity or a daily_release, from which the share is cut")
	}
	return cmp.Or(
		stock,
		CheckShardCount(path+".shard_count", cmp.Or(t.ShardCount, 1)),
		checkCount(path+".per_user_limit", t.PerUserLimit, 0, maxCapacity),
		checkCount(path+".per_holder_limit", t.PerHolderLimit, 0, maxCapacity),
		checkCount(path+".hot_share_percent", t.SharePercent, 0, 100),
		checkCount(path+".max_per_order", t.MaxPerOrder, 0, maxCapacity),
		t.check(path),
	)
}

func (t *Ticket) validateDraws(path string, pools map[string]bool) error {
	drawn := make(names)
	for i, draw := range t.Draws {
		path := fmt.Sprintf("%s.draws[%d]", path, i)
		if err := cmp.Or(drawn.add(path+".pool_id", draw.Pool), checkCount(path+".units", draw.Units, 1, maxDrawUnits)); err != nil {
			return err
		}
		if !pools[draw.Pool] {
			return reason.Invalid(path+".pool_id", "%q is not one of the event's pools", draw.Pool)
		}
	}
	return nil
}

func (r *DailyRelease) validate(path string) error {
	if r.Zone.Location == nil {
		return reason.Invalid(path+".time_zone", "is required")
	}
	if year := r.FirstDay / 10000; year < firstYear || year > lastYear {
		return reason.Invalid(path+".first_day", "is in the year %d; give %d to %d", year, firstYear, lastYear)
	}
	if err := cmp.Or(
		checkCount(path+".days", r.Days, 1, maxDays),
		checkCount(path+".quantity", r.Quantity, 1, maxCapacity),
		checkCount(path+".per_user_limit", r.PerUserLimit, 0, maxCapacity),
	); err != nil {
		return err
	}
	if total := r.Days * r.Quantity; total > maxCapacity {
		return reason.Invalid(path+".quantity", "comes to %d over %d days; the most is %d", total, r.Days, maxCapacity)
	}
	return nil
}

func (w Window) check(path string) error {
	if !w.SaleEnd.IsZero() && !w.SaleEnd.After(w.SaleStart) {
		return reason.Invalid(path+".sale_end_time", "%s is not after sale_start_time %s", FormatTime(w.SaleEnd), FormatTime(w.SaleStart))
	}
	return nil
}

// CheckShardCount checks a shard count that was given.
func CheckShardCount(field string, n int64) error { return checkCount(field, n, 1, maxShardCount) }

// CheckTTL checks a duration for which 0 means the default.
func CheckTTL(field string, ttl time.Duration) error {
	if ttl < 0 {
		return reason.Invalid(field, "is %s; it can't be negative", ttl)
	}
	return nil
}

func checkCount(field string, n, least, most int64) error {
	if n < least || n > most {
		return reason.Invalid(field, "is %d; give %d to %d", n, least, most)
	}
	return nil
}
