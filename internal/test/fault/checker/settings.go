package checker

import (
	"math"
	"slices"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A gauge is a count that the settings bound.
type gauge int

const (
	seats gauge = iota
	venue
	shirts
	userSeats // this and the next are counted for each user
	userTickets

	gauges
)

func (g gauge) String() string {
	return [gauges]string{"seats", "places in the venue", "shirts", "seats of one user", "tickets of one user"}[g]
}

func (g gauge) perUser() bool { return g >= userSeats }

// refusal returns what an order gets if the gauge has no room for it.
func (g gauge) refusal() history.Outcome {
	if g.perUser() {
		return history.UserLimit
	}
	return history.SoldOut
}

// of returns what a basket adds to the gauge.
func (g gauge) of(b history.Basket) int64 {
	seat, box := b[history.Seat], b[history.Box]
	return [gauges]int64{seat, seat + history.BoxPlaces*box, b[history.Shirt], seat, seat + box}[g]
}

func (g gauge) bound(s history.Settings) int64 {
	n := [gauges]int64{s.Seats, s.Venue, s.Shirts, s.SeatsPerUser, s.TicketsPerUser}[g]
	if n == 0 && g.perUser() {
		return math.MaxInt64
	}
	return n
}

// A setting is a change of settings, with all of its attempts.
type setting struct {
	history.Settings
	window
}

// readSettings relies on an event's having one operator, who repeats a change until it
// is answered. Any of the attempts may be the one that took effect.
func (c *check) readSettings(calls []history.Call) {
	from := never
	for _, call := range calls {
		if call.RPC != history.ApplyEvent && call.RPC != history.SetPaused || call.Outcome == history.NotDone {
			continue
		}
		from = min(from, call.Start)
		switch s := (setting{call.Settings, window{from, call.End}}); call.Outcome {
		case history.Unknown:
			continue
		case history.OK:
			c.settings = append(c.settings, s)
		case history.CapacityBelowTaken:
			c.tooLow = append(c.tooLow, s)
		default:
			c.fail(FalseRefusal, "%s", call)
		}
		from = never
	}
	if from != never {
		c.fail(Unsettled, "the change of settings that began at %s was never answered", from)
	}
	if len(c.settings) == 0 {
		c.fail(Uncaused, "the event was never created")
	}
}

// during reports whether any settings that may have been in force in w match.
func (c *check) during(w window, match func(history.Settings) bool) bool {
	for i, s := range slices.Backward(c.settings) {
		if s.from > w.to && i > 0 {
			continue
		}
		if match(s.Settings) {
			return true
		}
		if s.to < w.from {
			break // it had replaced all before it
		}
	}
	return false
}
