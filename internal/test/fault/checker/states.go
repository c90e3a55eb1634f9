package checker

import "github.com/stockshard/stockshard/internal/test/fault/history"

// This file restates the state table of docs/api.md.

// refusalAt returns the refusal that a request gets from the order's state alone, or OK.
func refusalAt(r history.Request, v history.Version) history.Outcome {
	sold := v.State == history.Confirmed || v.State == history.Returned
	switch {
	case v.State == history.Missing && (r.Places() || r.AllowMissing):
	case v.State == history.Missing:
		return history.ReservationNotFound
	case r.Places() && v.User == "":
		return history.AlreadyCancelled
	case r.Places() && (v.User != r.User || v.Items != r.Items):
		return history.IDReused
	case r.RPC == history.ReturnTickets && !sold:
		return history.NotConfirmed
	case r.RPC == history.ReturnTickets && (v.State == history.Returned || !v.Kept().Covers(r.Items)):
		return history.ReturnExceedsSold
	case sold && (r.RPC == history.Cancel || r.RPC == history.Extend):
		return history.AlreadyConfirmed
	case r.RPC != history.Confirm && r.RPC != history.Extend:
	case v.State == history.Queued || v.State == history.Rejected:
		return history.NotHeld
	case v.State == history.Cancelled:
		return history.AlreadyCancelled
	case v.State == history.Expired && !r.Reacquire:
		return history.HoldExpired
	}
	return history.OK
}

// answersAt reports whether a call's answer is one that the order could give at v.
func answersAt(c *history.Call, v history.Version) bool {
	switch {
	case c.Outcome.Passing() && c.Reacquire:
		return v.State == history.Expired && c.Outcome != history.SalePaused
	case c.Outcome.Passing():
		return v.State == history.Missing && c.RPC == history.Reserve
	case c.Outcome != history.OK:
		return c.Outcome == refusalAt(c.Request, v)
	case c.Reply != v:
		return false
	}
	switch c.RPC {
	case history.Reserve, history.Submit:
		return refusalAt(c.Request, v) == history.OK && (c.Replayed || v.Number == 1 && makes(c.Request, history.Version{}, v))
	case history.Confirm, history.ReturnTickets:
		return v.State == history.Confirmed || v.State == history.Returned
	case history.Cancel:
		return v.State == history.Cancelled || v.State == history.Rejected
	case history.Extend:
		return v.State == history.Held
	default:
		return true
	}
}

// makes reports whether a request would turn one version into the next.
func makes(r history.Request, old, next history.Version) bool {
	if refusalAt(r, old) != history.OK {
		return false
	}
	if r.Places() {
		return old.State == history.Missing && next.State == firstState(r) && next.User == r.User && next.Items == r.Items
	}
	if r.RPC == history.ReturnTickets {
		back := r.Items
		if back == (history.Basket{}) {
			back = old.Kept()
		}
		state := history.Confirmed
		if back == old.Kept() {
			state = history.Returned
		}
		return sameOrder(old, next) && next.State == state && next.Returned.Minus(old.Returned) == back
	}
	if !sameOrder(old, next) || next.Returned != old.Returned {
		return false
	}
	switch r.RPC {
	case history.Confirm:
		return next.State == history.Confirmed && (old.State == history.Held || old.State == history.Expired)
	case history.Cancel:
		return next.State == history.Cancelled && old.State != history.Cancelled && old.State != history.Rejected
	case history.Extend:
		return next.State == history.Held && next.Expires > old.Expires
	default:
		return false
	}
}

func firstState(r history.Request) history.State {
	switch {
	case r.RPC == history.Submit:
		return history.Queued
	case r.Confirm:
		return history.Confirmed
	default:
		return history.Held
	}
}

// happensAlone reports whether the service may make a change that nobody asked for.
func happensAlone(old, next history.Version) bool {
	switch {
	case !sameOrder(old, next) || next.Returned != old.Returned:
		return false
	case old.State == history.Held:
		return next.State == history.Expired && next.Updated >= old.Expires
	case old.State == history.Queued:
		return next.State == history.Held || next.State == history.Confirmed || next.State == history.Rejected && next.Reason.Passing()
	default:
		return false
	}
}

func sameOrder(a, b history.Version) bool { return a.User == b.User && a.Items == b.Items }
