package checker

import (
	"slices"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// This file restates the state table of docs/reference/api.md.

// refusalAt returns the refusal that a request gets from the order's state alone, or OK.
func refusalAt(r history.Request, v history.Version) history.Outcome {
	sold := v.State == history.Confirmed || v.State == history.Returned
	switch {
	case r.RPC == history.VoidOrders:
	case v.State == history.Missing && (r.Places() || r.AllowMissing):
	case v.State == history.Missing:
		return history.ReservationNotFound
	case r.Places() && v.User == "":
		return history.AlreadyCancelled
	case r.Places() && (v.User != r.User || v.Items != r.Items):
		return history.IDReused
	case r.ChangeID != "":
		return changeRefusalAt(r, v)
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

// changeRefusalAt is refusalAt for a return, an amendment, a transfer or a check-in.
func changeRefusalAt(r history.Request, v history.Version) history.Outcome {
	gone, unnamed := r.Removes(v), r.Removes(v)
	if r.Serial != "" {
		unnamed[history.Box] = 0
	}
	unnamed[history.Seat] -= int64(len(r.Seats.All()))
	switch {
	case r.RPC == history.CheckIn:
		return boxRefusalAt(r, v)
	case v.State == history.Returned:
		return history.ReturnExceedsSold
	case r.RPC != history.Amend && v.State != history.Confirmed:
		return history.NotConfirmed
	case v.State != history.Confirmed && v.State != history.Held:
		return refusalAt(history.Request{RPC: history.Extend}, v)
	case r.RPC == history.Transfer && r.User == v.User:
		return history.InvalidField
	case !v.Kept().Covers(unnamed):
		return history.ReturnExceedsSold
	case r.Seats.Without(v.Seats) != "":
		return history.InvalidField
	case gone[history.Box] > 0 && boxRefusalAt(r, v) != history.OK:
		return boxRefusalAt(r, v)
	case r.RPC == history.Amend && v.Kept().Plus(r.Items) == gone:
		return history.InvalidField
	}
	return history.OK
}

// boxRefusalAt says why a request can't use or remove the boxes that it means.
func boxRefusalAt(r history.Request, v history.Version) history.Outcome {
	meant := v.Boxes.Live()
	if r.Serial != "" {
		meant = []history.IssuedBox{v.Boxes.Find(r.Serial)}
	}
	for _, box := range meant {
		switch {
		case box.Serial != r.Serial && r.Serial != "":
			return "SERIAL_NOT_FOUND"
		case r.Serial == "" && r.Removes(v)[history.Box] < int64(len(meant)):
			return history.InvalidField
		case box.Revoked:
			return history.SerialRevoked
		case box.Uses > 0 && !r.WriteOff:
			return history.AlreadyCheckedIn
		}
	}
	return history.OK
}

// answersAt reports whether a call's answer is one that an order could give at version n.
func (c *check) answersAt(call *history.Call, o *order, n int) bool {
	v := o.changes[n].Version
	refusal := refusalAt(call.Request, v)
	if call.Places() && n > 0 {
		refusal = refusalAt(call.Request, o.changes[1].Version) // An id remembers its first request.
	}
	switch gift := c.byID[call.ChangeID]; {
	case call.Outcome.Passing() && call.Reacquire:
		return v.State == history.Expired && call.Outcome != history.SalePaused
	case call.Outcome.Passing():
		return v.State == history.Missing && call.RPC == history.Reserve ||
			refusal == history.OK && (call.RPC == history.Amend || call.RPC == history.Transfer)
	case call.RPC == history.Transfer && call.Outcome == history.AlreadyCancelled:
		return gift != nil && gift.last().State == history.Cancelled
	case call.Outcome != history.OK:
		return call.Outcome == refusal
	case call.RPC == history.VoidOrders:
		return slices.Contains([]history.State{history.Missing, history.Cancelled, history.Rejected, history.Returned}, v.State)
	case call.Reply != v:
		return false
	case call.Places() || call.ChangeID != "":
		return (refusal == history.OK || !call.Places()) && o.wasMadeBy(call, n)
	}
	switch call.RPC {
	case history.Confirm:
		return v.State == history.Confirmed || v.State == history.Returned
	case history.Cancel:
		return v.State == history.Cancelled || v.State == history.Rejected
	case history.Extend:
		return v.State == history.Held
	default:
		return true
	}
}

// wasMadeBy reports whether a call made version n or, if it is a replay, may have made that or an earlier one.
func (o *order) wasMadeBy(call *history.Call, n int) bool {
	for at := n; at > 0 && (at == n || call.Replayed); at-- {
		if call.Replayed && call.Places() || makes(call.Request, o.changes[at-1].Version, o.changes[at].Version) {
			return true
		}
	}
	return false
}

// changed returns what a return, an amendment or a transfer makes of a version's state and baskets.
func changed(r history.Request, v history.Version) history.Version {
	gone := r.Removes(v)
	if r.RPC == history.Amend {
		v.Items = v.Items.Plus(r.Items)
	}
	switch {
	case v.State == history.Held:
		v.Items = v.Items.Minus(gone)
		return v
	case r.RPC == history.Transfer:
		v.Transferred = v.Transferred.Plus(gone)
	case r.WriteOff:
		v.WrittenOff = v.WrittenOff.Plus(gone)
	}
	v.Returned = v.Returned.Plus(gone)
	if v.Returned == v.Items {
		v.State = history.Returned
	}
	return v
}

// makes reports whether a request would turn one version into the next.
func makes(r history.Request, old, next history.Version) bool {
	if refusalAt(r, old) != history.OK {
		return false
	}
	if r.RPC == history.VoidOrders {
		return voids(old, next)
	}
	if r.Places() {
		return old.State == history.Missing && next.State == firstState(r) && next.User == r.User && next.Items == r.Items &&
			(r.Seats == "" || next.Seats == r.Seats)
	}
	if r.ChangeID != "" {
		box := next.Boxes.Find(r.Serial)
		return sameButForTickets(changed(r, old), next) && (r.Seats == "" || old.Seats.Without(next.Seats) == r.Seats) &&
			(r.MoveTo == "" || next.Seats.Without(old.Seats) == r.MoveTo) &&
			(r.Serial == "" || r.RPC == history.CheckIn && box.Uses > 0 || r.RPC != history.CheckIn && box.Revoked)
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

// sameButForTickets reports whether two versions differ only in their stamps, serials and seats.
func sameButForTickets(a, b history.Version) bool {
	a.Number, a.Updated, a.Boxes, a.Seats = b.Number, b.Updated, b.Boxes, b.Seats
	return a == b
}

// voids reports whether a void would turn one version into the next. It writes off the boxes that were used, and then
// returns the rest as a second change.
func voids(old, next history.Version) bool {
	if old.State != history.Confirmed {
		return makes(history.Request{RPC: history.Cancel}, old, next)
	}
	refund := history.Request{RPC: history.ReturnTickets}
	for _, box := range old.Boxes.Live() {
		if box.Uses > 0 {
			refund.Items[history.Box]++
			refund.WriteOff = true
		}
	}
	return sameButForTickets(changed(refund, old), next)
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
