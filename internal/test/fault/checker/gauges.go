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
	asideShirts // those that orders with a code take
	earlyPasses // those that were taken before the release
	passes      // those that count against the stock after it
	codeOrders  // counted for each code
	holderBoxes // counted for each holder
	userSeats   // this and the next are counted for each user
	userTickets

	gauges
)

func (g gauge) String() string {
	return [gauges]string{
		"seats", "places in the venue", "shirts", "shirts that were set aside", "passes from before the release", "passes",
		"orders of one code", "boxes of one holder", "seats of one user", "tickets of one user",
	}[g]
}

func (g gauge) isLimit() bool { return g >= codeOrders }

// A party is whom an order's tickets count against.
type party struct{ user, holder, code string }

func (c *check) partyOf(order, user string) party {
	return party{user, c.event.Holders.Of(order), c.event.Allocation.CodeOf(order)}
}

// A counter is a gauge of the event, or of one user, holder or code.
type counter struct {
	gauge
	subject string
}

func (g gauge) counter(p party) counter {
	switch {
	case g == codeOrders:
		return counter{g, p.code}
	case g == holderBoxes:
		return counter{g, p.holder}
	case g.isLimit():
		return counter{g, p.user}
	}
	return counter{gauge: g}
}

// refusal returns what an order gets if the gauge has no room for it.
func (g gauge) refusal() history.Outcome {
	switch {
	case g == codeOrders:
		return history.CodeUsed
	case g == holderBoxes:
		return history.HolderLimit
	case g.isLimit():
		return history.UserLimit
	}
	return history.SoldOut
}

// A load is what an order adds to each gauge.
type load [gauges]int64

// loadOf returns the load of a party's basket that is taken before the release, or after it.
func (c *check) loadOf(p party, b history.Basket, released bool) load {
	seat, box := b[history.Seat], b[history.Box]
	l := load{
		seats: seat, venue: seat + history.BoxPlaces*box, shirts: b[history.Shirt],
		holderBoxes: box, userSeats: seat, userTickets: seat + box,
	}
	if p.code != "" && b != (history.Basket{}) {
		l[shirts], l[asideShirts], l[codeOrders] = 0, l[shirts], 1
	}
	if p.user == history.Staff {
		l[userSeats], l[userTickets] = 0, 0
	}
	if !released {
		l[earlyPasses] = b[history.Pass]
	}
	if released || c.event.Release.CarryOver {
		l[passes] = b[history.Pass]
	}
	return l
}

// beyond returns what l has more of than other.
func (l load) beyond(other load) load {
	for g := range gauges {
		l[g] = max(0, l[g]-other[g])
	}
	return l
}

// loadAt returns the load of a version. A ticket that was written off still takes stock, and one that was
// transferred still counts against the user and the code that gave it away.
func (c *check) loadAt(p party, v history.Version, released bool) load {
	l, given := c.loadOf(p, v.Kept().Plus(v.WrittenOff), released), c.loadOf(p, v.Kept().Plus(v.Transferred), released)
	l[holderBoxes], l[userSeats], l[userTickets] = v.Kept()[history.Box], given[userSeats], given[userTickets]
	if l[codeOrders] = given[codeOrders]; v.From != "" {
		l[codeOrders] = 0
	}
	return l
}

func (c *check) bound(g gauge, s history.Settings) int64 {
	release := c.event.Release
	bounds := load{
		seats: s.Seats, venue: s.Venue, shirts: s.Shirts, earlyPasses: release.Quantity, passes: release.Quantity,
		asideShirts: c.event.Allocation.Shirts, codeOrders: history.OrdersPerCode,
		holderBoxes: c.event.Holders.Limit(s), userSeats: s.SeatsPerUser, userTickets: s.TicketsPerUser,
	}
	if release.CarryOver {
		bounds[passes] += release.Quantity
	}
	if bounds[g] == 0 && g.isLimit() {
		return math.MaxInt64
	}
	return bounds[g]
}
