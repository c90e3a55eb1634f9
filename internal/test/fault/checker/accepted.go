package checker

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// This file restates the rules of "What ACCEPTED means" in docs/concepts/hot-tickets.md. An accepted order is like
// an unknown outcome: it may be stored at any later time, or never.

// mayBeAccepted reports whether a call may have left its order in Redis. Even one that MySQL
// answered may have, if Redis's reply was lost.
func (c *check) mayBeAccepted(call *history.Call) bool {
	return c.event.Hot && call.RPC == history.Submit
}

// offered reports whether Redis may have had an order that matches before the given time.
func (c *check) offered(o *order, before time.Duration, match func(history.Request) bool) bool {
	return slices.ContainsFunc(o.calls, func(call *history.Call) bool {
		return c.mayBeAccepted(call) && call.Start < before && match(call.Request)
	})
}

func asksFor(v history.Version) func(history.Request) bool {
	return func(r history.Request) bool { return r.User == v.User && r.Items == v.Items }
}

// checkAccepted makes sure that someone had submitted the order, and that its caller went on
// until MySQL had a reservation with its id.
func (c *check) checkAccepted(o *order, accepted *history.Call) {
	if !c.offered(o, accepted.End, asksFor(accepted.Reply)) {
		c.fail(WrongReply, "%s answered %s, which Redis was never offered", accepted, accepted.Reply)
	}
	if accepted.RPC != history.Submit {
		return
	}
	var settled, missed bool
	for _, call := range o.calls {
		if call.Start >= accepted.End && call.Outcome.Answered() {
			settled = settled || call.Reply.Number > 0 || len(o.changes) > 1 && showsStored(call.Outcome)
			missed = missed || call.Outcome == history.ReservationNotFound
		}
	}
	switch {
	case !settled:
		c.fail(Unsettled, "%s was only accepted", accepted)
	case missed:
		c.Feats[Forgotten]++
	default:
		c.Feats[Landing]++
	}
}

// showsStored reports whether a refusal is one that only a stored reservation causes.
func showsStored(o history.Outcome) bool {
	return o == history.IDReused || o == history.AlreadyCancelled || o == history.AlreadyConfirmed
}

// refusesAccepted reports whether a call got the refusal of an order that only Redis has.
func (c *check) refusesAccepted(o *order, call *history.Call) bool {
	refusal := refusalAt(call.Request, history.Version{State: history.Queued})
	return !call.Places() && refusal != history.OK && call.Outcome == refusal &&
		c.offered(o, call.End, func(history.Request) bool { return true })
}

// storesAccepted reports whether a call may have led to an order's first version by way of Redis.
func (c *check) storesAccepted(o *order, call *history.Call, first history.Version) bool {
	if first.State == history.Cancelled {
		// A cancel whose outcome is unknown may have met an order that was submitted after it ended.
		return call.RPC == history.Cancel && mayHaveWritten(call, 1) && c.offered(o, never, asksFor(first))
	}
	if !c.mayBeAccepted(call) || !asksFor(first)(call.Request) {
		return false
	}
	switch first.State {
	case history.Held:
		return !call.Confirm
	case history.Confirmed:
		return call.Confirm
	case history.Queued:
		return call.WaitTTL > 0
	default:
		return first.State == history.Rejected && first.Reason.Passing()
	}
}
