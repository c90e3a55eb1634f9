// Package checker judges the history of a sale against the API's guarantees. It has
// rules of its own, and shares no code with the service.
//
// It works in three steps. First, each order's versions must agree between the replies,
// the feed and the final listing, and each must have a cause: a call that succeeded, or
// one whose outcome is unknown. That gives each change a window in which it happened.
// Second, stock, releases, limits, refusals and the order of the queue must be possible
// within those windows. Third, the changes and refusals of a short history must fit into
// one sequence.
package checker

import (
	"fmt"
	"math"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A Rule is something that a history can break.
type Rule string

// Each rule is named for what it means to break it.
const (
	Oversold     Rule = "oversold"
	OverLimit    Rule = "over the limit"
	SoldInPause  Rule = "sold in a pause"
	PassedOver   Rule = "passed over"
	TakenTwice   Rule = "done twice"
	Torn         Rule = "change not whole"
	TwoOwners    Rule = "serial or seat with two owners"
	Lost         Rule = "lost"
	Uncaused     Rule = "change without a cause"
	WrongReply   Rule = "wrong reply"
	FalseRefusal Rule = "false refusal"
	BrokenFeed   Rule = "broken feed"
	Unsettled    Rule = "unsettled"
	Unsold       Rule = "left unsold"
	NotLinear    Rule = "not linearizable"
	// Undecided means that the search for a linearization ran out of time.
	Undecided Rule = "undecided"
)

// A Violation is one breach.
type Violation struct {
	Rule   Rule
	Detail string
}

func (v Violation) String() string { return string(v.Rule) + ": " + v.Detail }

// A Feat is something that a run must be seen to do, or it has proved too little.
type Feat string

// The feats.
const (
	Expiry        Feat = "holds expired"
	Reacquisition Feat = "expired holds reacquired"
	Turn          Feat = "orders served from the queue"
	Precedence    Feat = "waiters served before a later rival"
	Landing       Feat = "accepted orders stored"
	Forgotten     Feat = "accepted orders not found, and then settled"
	CarryOver     Feat = "releases in mid-sale, with carry-over"
	Lapse         Feat = "releases in mid-sale, without carry-over"
	FeedFailover  Feat = "feeds followed across a failover"
	Replay        Feat = "orders replayed"
	Swap          Feat = "tickets swapped"
	Gift          Feat = "transfers matched with their new orders"
	Admission     Feat = "serials admitted once"
	SetAside      Feat = "takes from stock that was set aside"
	SeatResale    Feat = "seats that passed from one order to another"
	SeatMove      Feat = "moves to another seat"
	Void          Feat = "sales voided"
	Override      Feat = "sales by override"
	Wave          Feat = "waves released"
	HiddenCommit  Feat = "unknown outcomes that had committed"
	SellOut       Feat = "events sold to the last unit"
	Linearization Feat = "histories linearized"
)

// Feats lists them all.
var Feats = []Feat{
	Expiry, Reacquisition, Turn, Precedence, Landing, Forgotten, CarryOver, Lapse, FeedFailover,
	Replay, Swap, Gift, Admission, SetAside, SeatResale, SeatMove, Void, Override, Wave, HiddenCommit, SellOut, Linearization,
}

// A Result is the verdict on one event.
type Result struct {
	Violations []Violation
	Feats      map[Feat]int
	// Visualization is porcupine's page, for a short history that is not linearizable.
	Visualization []byte
}

// Check judges an event that has been sold out, with no hold or queued order left.
func Check(e *history.Event) Result {
	c := &check{event: e, Result: Result{Feats: make(map[Feat]int)}}
	c.readSettings(e.Calls)
	c.readOrders(e)
	c.checkFeed()
	c.checkPulled()
	for _, o := range c.orders {
		c.checkOrder(o)
	}
	c.checkSerials()
	c.matchTransfers()
	if len(c.Violations) > 0 {
		return c.Result // the windows can't be trusted
	}
	c.weighOrders()
	flows := c.flows()
	c.checkCounts(flows)
	c.checkQueue(flows)
	c.checkSeats()
	if e.Short {
		c.linearize()
	}
	return c.Result
}

type check struct {
	Result
	event        *history.Event
	orders       []*order
	byID         map[string]*order
	settings     []setting // in the order that they took effect
	refusals     []refusal
	seatRefusals []seatRefusal
	// tooLow are the changes of capacity that were refused.
	tooLow []setting
}

func (c *check) fail(rule Rule, format string, args ...any) {
	c.Violations = append(c.Violations, Violation{rule, fmt.Sprintf(format, args...)})
}

const never = time.Duration(math.MaxInt64)

// A window holds the instant at which something happened.
type window struct{ from, to time.Duration }

func (w window) String() string { return fmt.Sprintf("between %s and %s", w.from, w.to) }
