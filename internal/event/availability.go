package event

import "time"

// A Status says whether a ticket can be ordered.
type Status uint8

// The statuses.
const (
	NotStarted Status = iota + 1
	OnSale
	NoneLeft
	Paused
	Ended
)

func (s Status) String() string {
	return [...]string{"", "not started", "on sale", "sold out", "paused", "ended"}[s]
}

// Availability is what is left of one ticket.
type Availability struct {
	Ticket      string
	Available   int64
	Capacity    int64
	State       Status
	NextRelease time.Time // zero if there is none
}

// Counts are what the database says of an event's resources at one instant. Their JSON is shared through Redis.
type Counts struct {
	Left     map[string]int64 `json:"stock"`
	Adjusted map[string]int64 `json:"adjusted,omitempty"`
}

// Released returns all that has gone on sale of a ticket or pool, given the sum of its adjustments.
func (e *Event) Released(id string, adjusted int64) int64 {
	return e.Supply(id).By(e.Through) + e.Releases[id].Released + adjusted
}

// Availability says what is left of each ticket at now. Releases that are due count as performed, so
// a read never has to write.
func (e *Event) Availability(counts Counts, now time.Time) []Availability {
	stock := counts.Left
	if e.ReleaseDue(now) {
		d := NewDraft(e.Record, counts, now)
		d.ReleaseDue()
		e, stock = NewEvent(d.Record), d.Stock
	}
	tickets := make([]Availability, len(e.Tickets))
	for i := range e.Tickets {
		t := &e.Tickets[i]
		a := Availability{Ticket: t.ID, NextRelease: e.nextRelease(t)}
		a.Available, _ = t.Available(func(id string) int64 { return stock[id] })
		a.Capacity, _ = t.Available(func(id string) int64 { return e.Released(id, counts.Adjusted[id]) - e.Releases[id].AllClosed() })
		switch {
		case now.Before(e.openings[t.ID]):
			a.State = NotStarted
		case e.ClosedAt(t, now):
			a.State = Ended
		case e.Paused, t.Paused:
			a.State = Paused
		case a.Available == 0:
			a.State = NoneLeft
		default:
			a.State = OnSale
		}
		tickets[i] = a
	}
	return tickets
}

// nextRelease is zero unless a release for the ticket is still to come during its sale.
func (e *Event) nextRelease(t *Ticket) (next time.Time) {
	if t.Daily != nil {
		if day, ok := t.Daily.nextDay(e.Releases[t.ID]); ok {
			next = t.Daily.instant(day)
		}
	}
	for id := range t.Resources {
		next = earliest(next, e.Supply(id).nextWave(e.Through))
	}
	if e.ClosedAt(t, next) {
		return time.Time{}
	}
	return next
}

// LastOpening returns the last instant at which a sale starts or stock is released,
// or zero if there is none.
func (s *Settings) LastOpening() time.Time {
	last := s.SaleStart
	for _, t := range s.Tickets {
		last = latest(latest(last, t.SaleStart), lastWave(t.Waves))
		if t.Daily != nil {
			last = latest(last, t.Daily.instant(t.Daily.lastDay()))
		}
	}
	for _, p := range s.Pools {
		last = latest(last, lastWave(p.Waves))
	}
	for _, a := range s.Allocations {
		if len(a.SetAside) > 0 {
			last = latest(last, a.End)
		}
	}
	return last
}

func lastWave(waves []Wave) (last time.Time) {
	for _, w := range waves {
		last = latest(last, w.Time)
	}
	return last
}

// OpensBetween reports whether a sale starts in [from, to), or a release is due
// before to.
func (e *Event) OpensBetween(from, to time.Time) bool {
	for _, opening := range e.openings {
		if !opening.Before(from) && opening.Before(to) {
			return true
		}
	}
	return e.ReleaseDue(to)
}
