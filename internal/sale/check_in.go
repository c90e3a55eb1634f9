package sale

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// CheckIn admits an issued ticket to one of its pools, or uses all of it. The admission is stored in the ticket's
// reservation, whose version lets only one of two gates succeed.
type CheckIn struct {
	ID     string
	Serial Serial
	Pool   string // empty for the whole ticket
}

// A CheckInRecord is a [CheckIn] that was carried out.
type CheckInRecord struct {
	CheckIn
	Time time.Time
}

func (CheckIn) Keys() []Key                      { return nil }
func (CheckIn) Lane() Lane                       { return KeepLane }
func (c CheckIn) reads(_ *event.Event, q *Query) { q.Serials = append(q.Serials, string(c.Serial)) }

// decide only finds the serial's reservation, which the next batch reads.
func (c CheckIn) decide(d *decider) Outcome {
	owner, found := d.Serials[c.Serial]
	if !found {
		return refuse(noSuchSerial())
	}
	return Outcome{Next: checkInWithOrder{c, owner}}
}

// noSuchSerial doesn't quote the serial, which may be a ticket to another event.
func noSuchSerial() *reason.Error {
	return reason.Errorf(reason.SerialNotFound, "no ticket of this event has this serial")
}

// checkInWithOrder is a [CheckIn] that knows the reservation of its serial.
type checkInWithOrder struct {
	CheckIn
	reservation string
}

func (c checkInWithOrder) Keys() []Key {
	return []Key{{ReservationKey, c.reservation}, {CheckInKey, c.ID}}
}
func (checkInWithOrder) reads(*event.Event, *Query) {}

func (c checkInWithOrder) decide(d *decider) Outcome {
	r := d.Reservations[c.reservation]
	if r == nil {
		return refuse(noSuchSerial())
	}
	next := r.next(CheckedInChange)
	ticket, t := next.Items.FindSerial(c.Serial)
	switch earlier, repeated := d.CheckIns[c.ID]; {
	case t == nil:
		return refuse(noSuchSerial())
	case repeated && earlier == c.CheckIn:
		return replay(r)
	case repeated:
		return refuse(reason.Errorf(reason.IDReused, "check-in %q exists with another serial or pool; a new scan needs a new id", c.ID).
			With("check_in_id", c.ID))
	case t.Revoked:
		return refuse(reason.Errorf(reason.SerialRevoked, "this ticket %q was returned, swapped or transferred", ticket).
			With("ticket_id", ticket))
	case c.Pool != "" && !d.event.Ticket(ticket).DrawsOn(c.Pool):
		return refuse(reason.Invalid("pool_id", "%q is not one of the pools that ticket %q admits to", c.Pool, ticket).
			With("ticket_id", ticket).With("pool_id", c.Pool))
	}
	use := Admission{c.Pool, d.Now}
	if i := slices.IndexFunc(t.CheckIns, use.Overlaps); i >= 0 {
		return refuse(alreadyUsed(ticket, t.CheckIns[i], ""))
	}
	t.CheckIns = slices.Concat(t.CheckIns, []Admission{use})
	d.changed[Key{CheckInKey, c.ID}] = true
	d.writes.CheckIns = append(d.writes.CheckIns, CheckInRecord{c.CheckIn, d.Now})
	return d.save(next)
}

func alreadyUsed(ticket string, use Admission, advice string) *reason.Error {
	at := event.FormatTime(use.Time)
	err := reason.Errorf(reason.AlreadyCheckedIn, "this ticket %q was checked in at %s%s", ticket, at, advice)
	if use.Pool != "" {
		err = reason.Errorf(reason.AlreadyCheckedIn, "this ticket %q was checked in to %q at %s%s", ticket, use.Pool, at, advice).
			With("pool_id", use.Pool)
	}
	return err.With("ticket_id", ticket).With("check_in_time", at)
}
