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
	State       Status
	NextRelease time.Time // zero if there is none
}

// Availability says what is left of each ticket at now, given each resource's
// stock. Releases that are due count as performed, so a read never has to write.
func (e *Event) Availability(stock map[string]int64, now time.Time) []Availability {
	if e.ReleaseDue(now) {
		d := NewDraft(e.Record, stock, now)
		d.ReleaseDue()
		e, stock = NewEvent(d.Record), d.Stock
	}
	tickets := make([]Availability, len(e.Tickets))
	for i := range e.Tickets {
		t := &e.Tickets[i]
		a := Availability{Ticket: t.ID, NextRelease: e.nextRelease(t)}
		a.Available, _ = t.Available(func(id string) int64 { return stock[id] })
		switch {
		case now.Before(e.openings[t.ID]):
			a.State = NotStarted
		case e.ClosedAt(t, now):
			a.State = Ended
		case e.Paused:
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

// nextRelease is zero unless a daily release is still to come during the sale.
func (e *Event) nextRelease(t *Ticket) time.Time {
	if t.Daily == nil {
		return time.Time{}
	}
	day, ok := t.Daily.nextDay(e.Releases[t.ID])
	if at := t.Daily.instant(day); ok && !e.ClosedAt(t, at) {
		return at
	}
	return time.Time{}
}

// LastOpening returns the last instant at which a sale starts or stock is released,
// or zero if there is none.
func (s *Settings) LastOpening() time.Time {
	last := s.SaleStart
	for _, t := range s.Tickets {
		last = latest(last, t.SaleStart)
		if t.Daily != nil {
			last = latest(last, t.Daily.instant(t.Daily.lastDay()))
		}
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
