package event

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// describe notes each difference between the live settings and next.
func (d *Draft) describe(next *Event) {
	if d.Revision == 0 {
		d.noteAdded("create event "+d.ID, next.fields())
	} else {
		d.noteEdits("", d.fields(), next.fields())
	}
	for _, p := range next.Pools {
		if old := d.Pool(p.ID); old == nil {
			d.noteAdded("add pool "+p.ID, p.fields())
		} else {
			d.noteEdits("pool "+p.ID+": ", old.fields(), p.fields())
		}
	}
	for _, t := range next.Tickets {
		if old := d.Ticket(t.ID); old == nil {
			d.noteAdded("add ticket "+t.ID, t.fields())
		} else {
			d.noteEdits("ticket "+t.ID+": ", old.fields(), t.fields())
		}
	}
	for _, t := range d.Tickets {
		if next.Ticket(t.ID) == nil {
			d.Note("remove ticket %s", t.ID)
		}
	}
	for _, p := range d.Pools {
		if next.Pool(p.ID) == nil {
			d.Note("remove pool %s", p.ID)
		}
	}
	d.describeSeats(next)
	d.describeAllocations(next)
	if len(d.Changes) == 0 && d.Etag() != next.Etag() {
		d.Note("reorder tickets or pools")
	}
}

// describeSeats notes the changes of plans that their summaries don't show.
func (d *Draft) describeSeats(next *Event) {
	for _, id := range slices.Sorted(maps.Keys(next.seatPlans)) {
		old, now := d.Supply(id), next.Supply(id)
		if !old.equal(now.Seating) && old.showRows() == now.showRows() && old.showBlocked() == now.showBlocked() {
			d.Note("%s %s: changed its seat_rows or blocked_seats", now.Source.Kind(), id)
		}
	}
}

func (s Seating) showRows() string {
	if !s.Seated() {
		return none
	}
	rows := make([]string, len(s.SeatRows))
	for i, row := range s.SeatRows {
		rows[i] = fmt.Sprintf("%s-%d to %d", row.Name, row.First, row.Last)
	}
	return CountAndName("row", rows)
}

func (s Seating) showBlocked() string {
	if len(s.Blocked) == 0 {
		return none
	}
	return CountAndName("seat", s.Blocked)
}

func (d *Draft) describeAllocations(next *Event) {
	for _, a := range next.Allocations {
		if old := d.Allocation(a.ID); old == nil {
			d.noteAdded("add allocation "+a.ID, a.fields())
		} else {
			d.noteEdits("allocation "+a.ID+": ", old.fields(), a.fields())
		}
	}
	for _, a := range d.Allocations {
		if next.Allocation(a.ID) == nil {
			d.Note("remove allocation %s", a.ID)
		}
	}
}

func (a *Allocation) fields() []field {
	return []field{
		{"ticket_ids", cmp.Or(strings.Join(a.Tickets, " + "), "all")},
		{"set_aside", showList(a.SetAside)},
		{"start_time", showTime(a.Start)},
		{"end_time", showTime(a.End)},
	}
}

func (s SetAside) String() string { return fmt.Sprintf("%d of %s", s.Quantity, s.Resource) }

func showList[T fmt.Stringer](list []T) string {
	each := make([]string, len(list))
	for i, element := range list {
		each[i] = element.String()
	}
	return cmp.Or(strings.Join(each, " + "), none)
}

// A field is a setting as people read it.
type field struct{ name, value string }

const none, byDefault = "none", "default"

func (d *Draft) noteAdded(what string, fields []field) {
	var set []string
	for _, f := range fields {
		if f.value != none && f.value != byDefault && f.value != "false" {
			set = append(set, f.name+" "+f.value)
		}
	}
	d.Note("%s: %s", what, strings.Join(set, ", "))
}

func (d *Draft) noteEdits(prefix string, old, next []field) {
	for i, f := range next {
		if f != old[i] {
			d.Note("%s%s: %s -> %s", prefix, f.name, old[i].value, f.value)
		}
	}
}

func (s *Settings) fields() []field {
	hold := FormatDuration(s.HoldTTL)
	if s.HoldTTL > s.MaxHoldTTL {
		hold += " (cut short by max_hold_ttl)"
	}
	return append(s.Window.fields(),
		field{"per_user_limit", showLimit(s.PerUserLimit)},
		field{"hold_ttl", hold},
		field{"max_hold_ttl", FormatDuration(s.MaxHoldTTL)},
		field{"paused", strconv.FormatBool(s.Paused)},
		field{"max_queued", showBound(s.MaxQueued)},
		field{"max_queued_per_user", showBound(s.MaxQueuedPerUser)},
		field{"shuffle_before_opening", strconv.FormatBool(s.Shuffle)},
	)
}

func (w Window) fields() []field {
	return []field{{"sale_start_time", showTime(w.SaleStart)}, {"sale_end_time", showTime(w.SaleEnd)}}
}

func showTime(t time.Time) string {
	if t.IsZero() {
		return none
	}
	return FormatTime(t)
}

func (p *Pool) fields() []field {
	return []field{
		{"capacity", strconv.FormatInt(p.Capacity, 10)},
		{"seat_rows", p.showRows()},
		{"blocked_seats", p.showBlocked()},
		{"releases", showList(p.Waves)},
		{"shard_count", showLimit(p.ShardCount)},
		{"per_user_limit", showLimit(p.PerUserLimit)},
		{"per_holder_limit", showLimit(p.PerHolderLimit)},
	}
}

func (t *Ticket) fields() []field {
	capacity, daily, draws := none, none, none
	if t.Capacity != nil {
		capacity = strconv.FormatInt(*t.Capacity, 10)
	}
	if t.Daily != nil {
		daily = t.Daily.String()
	}
	if len(t.Draws) > 0 {
		var each []string
		for _, draw := range t.Draws {
			each = append(each, fmt.Sprintf("%s x%d", draw.Pool, draw.Units))
		}
		slices.Sort(each)
		draws = strings.Join(each, " + ")
	}
	return append([]field{
		{"capacity", capacity},
		{"seat_rows", t.showRows()},
		{"blocked_seats", t.showBlocked()},
		{"releases", showList(t.Waves)},
		{"daily_release", daily},
		{"draws", draws},
		{"shard_count", showLimit(t.ShardCount)},
		{"per_user_limit", showLimit(t.PerUserLimit)},
		{"per_holder_limit", showLimit(t.PerHolderLimit)},
		{"issued", strconv.FormatBool(t.Issued)},
		{"max_per_order", showLimit(t.MaxPerOrder)},
		{"paused", strconv.FormatBool(t.Paused)},
		{"hot", strconv.FormatBool(t.Hot)},
		{"hot_share_percent", showBound(t.SharePercent)},
		{"exempt_from_event_limit", strconv.FormatBool(t.Exempt)},
	}, t.Window.fields()...)
}

func (r *DailyRelease) String() string {
	text := fmt.Sprintf("%d a day at %s %s from %s to %s", r.Quantity, r.Time, r.Zone, r.FirstDay, r.lastDay())
	if r.CarryOver {
		text += " with carry-over"
	}
	if r.PerUserLimit > 0 {
		text += fmt.Sprintf(" (%d per user)", r.PerUserLimit)
	}
	return text
}

func showLimit(n int64) string {
	if n == 0 {
		return none
	}
	return strconv.FormatInt(n, 10)
}

func showBound(n int64) string {
	if n == 0 {
		return byDefault
	}
	return strconv.FormatInt(n, 10)
}

// FormatDuration writes 10m and 1h, where [time.Duration.String] gives 10m0s and 1h0m0s.
func FormatDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// FormatTime writes a time as messages and errors' metadata show it.
func FormatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
