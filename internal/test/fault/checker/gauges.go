package checker

import (
	"math"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A gauge is a count that the settings bound.
type gauge int

const (
	seats gauge = iota
	venue
	shirts
	earlyPasses // those that were taken before the release
	passes      // those that count against the stock after it
	userSeats   // this and the next are counted for each user
	userTickets

	gauges
)

func (g gauge) String() string {
	return [gauges]string{
		"seats", "places in the venue", "shirts", "passes from before the release", "passes", "seats of one user", "tickets of one user",
	}[g]
}

func (g gauge) perUser() bool { return g >= userSeats }

// refusal returns what an order gets if the gauge has no room for it.
func (g gauge) refusal() history.Outcome {
	if g.perUser() {
		return history.UserLimit
	}
	return history.SoldOut
}

// A load is what an order adds to each gauge.
type load [gauges]int64

// loadOf returns the load of a basket that is taken before the release, or after it.
func (c *check) loadOf(b history.Basket, released bool) load {
	seat, box := b[history.Seat], b[history.Box]
	l := load{seats: seat, venue: seat + history.BoxPlaces*box, shirts: b[history.Shirt], userSeats: seat, userTickets: seat + box}
	if !released {
		l[earlyPasses] = b[history.Pass]
	}
	if released || c.event.Release.CarryOver {
		l[passes] = b[history.Pass]
	}
	return l
}

func (c *check) bound(g gauge, s history.Settings) int64 {
	release := c.event.Release
	bounds := load{
		seats: s.Seats, venue: s.Venue, shirts: s.Shirts, earlyPasses: release.Quantity, passes: release.Quantity,
		userSeats: s.SeatsPerUser, userTickets: s.TicketsPerUser,
	}
	if release.CarryOver {
		bounds[passes] += release.Quantity
	}
	if bounds[g] == 0 && g.perUser() {
		return math.MaxInt64
	}
	return bounds[g]
}
