package checker

import (
	"cmp"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// An order is all that callers know of one reservation id.
type order struct {
	id string
	// changes are indexed by version. The first stands for the order not yet stored.
	changes []change
	calls   []*history.Call
	listed  []history.Version
}

// A change is a version, and when it committed.
type change struct {
	history.Version
	window
	// asked is when the first call began that may have caused it, or led to it.
	asked time.Duration
	// load is what the order then holds or owns.
	load  load
	party party
	// gift is the order that the change made, if it was a transfer.
	gift *order
}

func (o *order) last() history.Version { return o.changes[len(o.changes)-1].Version }

// A refusal is an answer, such as SOLD_OUT, that depends on the state of the sale. It must have been true
// at an instant of its window at which the order was at one of the versions from first to last.
type refusal struct {
	window
	reason       history.Outcome
	order        *order
	first, last  int
	party        party
	items        history.Basket
	offset       load // what the request would have freed
	ignoresPause bool
}

// rejection returns the refusal that version n of an order stores.
func (c *check) rejection(o *order, n int, from time.Duration) refusal {
	v := o.changes[n]
	return refusal{
		window: window{from, v.to}, reason: v.Reason, order: o, first: n - 1, last: n - 1, party: c.partyOf(o.id, v.User), items: v.Items,
	}
}

// refusalOf returns the refusal that a call got, when its order was at a version from first to last.
func (c *check) refusalOf(o *order, call *history.Call, first, last int) refusal {
	r := refusal{
		window: window{call.Start, call.End}, reason: call.Outcome, order: o, first: first, last: last,
		party: c.partyOf(o.id, o.last().User), items: call.Items,
	}
	switch {
	case call.Reacquire:
		r.items, r.ignoresPause = o.changes[first].Items, true
	case call.RPC == history.Transfer:
		r.party, r.ignoresPause = c.partyOf(call.ChangeID, call.User), true
		r.offset = c.loadOf(r.party, call.Items, false)
		r.offset[userSeats], r.offset[userTickets] = 0, 0
		if r.party.holder != c.event.Holders.Of(o.id) {
			r.offset[holderBoxes] = 0
		}
	case call.RPC == history.Amend:
		r.offset = c.loadOf(r.party, call.Remove, false)
		r.offset[codeOrders] = 1 // The order counts already.
	case call.Places():
		r.party.user = call.User
		r.ignoresPause = call.User == history.Staff && call.Outcome != history.SalePaused
	}
	return r
}

// readOrders sorts the history by order.
func (c *check) readOrders(e *history.Event) {
	c.byID = make(map[string]*order)
	get := func(id string) *order {
		if c.byID[id] == nil {
			c.byID[id] = &order{id: id, changes: make([]change, 1, 3)}
			c.orders = append(c.orders, c.byID[id])
		}
		return c.byID[id]
	}
	for _, seen := range e.Feed {
		switch o := get(seen.Order); {
		case seen.Number == int64(len(o.changes)):
			o.changes = append(o.changes, change{Version: seen.Version, window: window{to: seen.At}})
		case seen.Number > int64(len(o.changes)):
			c.fail(BrokenFeed, "%s came after version %d", seen.Version, o.last().Number)
		case seen.Version != o.changes[seen.Number].Version:
			c.fail(TakenTwice, "the feed has both %s and %s", o.changes[seen.Number].Version, seen.Version)
		}
	}
	for i, call := range e.Calls {
		if call.Order != "" && call.Outcome != history.NotDone {
			o := get(call.Order)
			o.calls = append(o.calls, &e.Calls[i])
		}
	}
	for _, v := range e.Listed {
		o := get(v.Order)
		o.listed = append(o.listed, v)
	}
}

// checkOrder judges one order by itself, and narrows the windows of its changes.
func (c *check) checkOrder(o *order) {
	before := len(c.Violations)
	c.checkStored(o)
	if len(c.Violations) > before {
		return // the rest would only repeat it
	}
	c.checkOnce(o)
	for _, call := range o.calls {
		switch {
		case call.Outcome == history.Unknown:
			c.checkSettled(o, call)
		case call.Accepted():
			c.checkAccepted(o, call)
		default:
			c.observe(o, call)
		}
	}
	for n := 1; n < len(o.changes); n++ {
		c.explain(o, n)
	}
	for n := len(o.changes) - 1; n > 0; n-- {
		this, before := o.changes[n], &o.changes[n-1]
		before.to = min(before.to, this.to)
		if this.from > this.to {
			c.fail(WrongReply, "%s was seen by %s, yet other calls show that it came after %s", this.Version, this.to, this.from)
		}
	}
}

func (c *check) checkStored(o *order) {
	var stored history.Version
	if len(o.listed) > 0 {
		stored = o.listed[0]
	}
	switch {
	case len(o.listed) > 1:
		c.fail(TakenTwice, "%s is listed %d times", o.id, len(o.listed))
	case stored.Number > o.last().Number:
		c.fail(BrokenFeed, "%s never came", stored)
	case stored != o.last():
		c.fail(Lost, "the feed had %s, and the listing has %s", o.last(), stored)
	case stored.State == history.Held || stored.State == history.Queued:
		c.fail(Unsettled, "%s outlasted the sale", stored)
	}
}

// checkOnce makes sure that the order, and each change to it that has an id, took effect once.
func (c *check) checkOnce(o *order) {
	firsts := make(map[string]*history.Call) // by the change's id; the order's own is ""
	putBack := make(map[string]history.Basket)
	for _, call := range o.calls {
		if _, known := putBack[call.ChangeID]; call.ChangeID != "" && !known && call.Outcome == history.Unknown {
			putBack[call.ChangeID] = history.Basket{}
		}
		if call.Outcome != history.OK || call.Accepted() || call.ChangeID == "" && !call.Places() {
			continue
		}
		if !call.Places() {
			if earlier := putBack[call.ChangeID]; earlier != (history.Basket{}) && earlier != call.PutBack {
				c.fail(WrongReply, "%s put back %s, and before that %s", call, call.PutBack, earlier)
			}
			putBack[call.ChangeID] = call.PutBack
		}
		switch first := firsts[call.ChangeID]; {
		case call.Replayed && call.Places():
			c.Feats[Replay]++
		case call.Replayed:
		case first != nil:
			c.fail(TakenTwice, "neither was a replay: %s and %s", first, call)
		default:
			firsts[call.ChangeID] = call
		}
	}

	stored, left := 0, o.last().Returned
	voided := slices.ContainsFunc(o.calls, func(call *history.Call) bool { return call.RPC == history.VoidOrders })
	for n := 2; n < len(o.changes); n++ {
		switch this, before := o.changes[n], o.changes[n-1]; {
		case this.Returned == before.Returned && this.Items == before.Items:
		case voided && voids(before.Version, this.Version): // A void has no id.
			c.Feats[Void]++
		default:
			stored++
		}
	}
	for _, items := range putBack {
		left = left.Minus(items)
	}
	if stored > len(putBack) {
		c.fail(TakenTwice, "%s has %d changes of its tickets from %d ids", o.last(), stored, len(putBack))
	}
	if !left.Covers(history.Basket{}) {
		c.fail(Lost, "%s lacks a return that was acknowledged", o.last())
	}
}

// checkSettled makes sure that a later answer leaves a lost attempt nothing to do.
func (c *check) checkSettled(o *order, lost *history.Call) {
	settles := func(call *history.Call) bool {
		repeats := call.Request == lost.Request && !call.Outcome.Passing()
		abandons := call.AllowMissing && (lost.Places() || lost.Reacquire || lost.RPC == history.Amend)
		return call.Start >= lost.End && call.Outcome.Answered() && (repeats || abandons)
	}
	if gift := c.byID[lost.ChangeID]; lost.RPC == history.Transfer && gift != nil && len(gift.changes) > 1 {
		return // The id that it needs is taken.
	}
	if !slices.ContainsFunc(o.calls, settles) {
		c.fail(Unsettled, "%s", lost)
	}
}

// observe finds the range of versions that an answer can have come from, and narrows their windows. The
// first of them had committed by the end of the call. The version after the last had not committed when
// the call began.
func (c *check) observe(o *order, call *history.Call) {
	first, last := -1, -1
	for n := range o.changes {
		if c.answersAt(call, o, n) || n == 0 && c.refusesAccepted(o, call) {
			last = n
			if first < 0 {
				first = n
			}
		}
	}
	switch n := call.Reply.Number; {
	case first >= 0:
	case call.Outcome != history.OK:
		c.fail(FalseRefusal, "%s fits no version up to %s", call, o.last())
		return
	case n >= int64(len(o.changes)) || o.changes[n].Version != call.Reply:
		c.fail(Lost, "%s acknowledged %s, which is not stored", call, call.Reply)
		return
	default:
		c.fail(WrongReply, "%s answered %s", call, call.Reply)
		return
	}
	o.changes[first].to = min(o.changes[first].to, call.End)
	if last+1 < len(o.changes) {
		o.changes[last+1].from = max(o.changes[last+1].from, call.Start)
	}
	if call.Outcome == history.SeatTaken {
		c.seatRefusals = append(c.seatRefusals, seatRefusal{call, cmp.Or(call.MoveTo, call.Seats, o.changes[first].Seats)})
	} else if call.Outcome.Passing() {
		c.refusals = append(c.refusals, c.refusalOf(o, call, first, last))
	}
}

// explain finds the calls that may have caused version n. Its window then starts no earlier than the first
// of them.
func (c *check) explain(o *order, n int) {
	old, next := o.changes[n-1], &o.changes[n]
	next.from, next.asked = max(next.from, old.from), old.asked
	if n == 1 && next.From != "" {
		return // See matchTransfers.
	}
	if happensAlone(old.Version, next.Version) {
		if old.State == history.Held {
			c.Feats[Expiry]++
			return
		}
		c.Feats[Turn]++
		if next.State == history.Rejected {
			// The order was refused some time before its rejection was stored.
			c.refusals = append(c.refusals, c.rejection(o, n, old.from))
		}
		return
	}

	earliest, acknowledged := never, false
	for _, call := range o.calls {
		direct := mayHaveWritten(call, next.Number) && makes(call.Request, old.Version, next.Version)
		if direct || n == 1 && c.storesAccepted(o, call, next.Version) {
			earliest, acknowledged = min(earliest, call.Start), acknowledged || call.Outcome.Answered()
		}
	}
	if earliest == never {
		c.fail(Uncaused, "no call turns %s into %s", old.Version, next.Version)
		return
	}
	next.from, next.asked = max(next.from, earliest), earliest
	if n == 1 && next.State == history.Rejected {
		c.refusals = append(c.refusals, c.rejection(o, n, earliest))
	}
	if !acknowledged {
		c.Feats[HiddenCommit]++
	}
	if old.State == history.Expired && next.State == history.Confirmed {
		c.Feats[Reacquisition]++
	}
	if !old.Kept().Covers(next.Kept()) && !next.Kept().Covers(old.Kept()) {
		c.Feats[Swap]++
	}
}

// mayHaveWritten reports whether a call's outcome allows that it wrote a given version.
func mayHaveWritten(call *history.Call, version int64) bool {
	switch {
	case call.Outcome == history.Unknown:
		return true
	case call.Retries && call.RPC == history.Extend:
		return true // each attempt moves the deadline, whatever the last one met
	case call.Outcome != history.OK:
		return false
	case call.RPC == history.VoidOrders:
		return true // its reply has no version
	case call.Accepted():
		return call.Retries && call.RPC == history.Submit // an earlier attempt may have gone to MySQL, unknown to Redis
	case call.Retries:
		return call.Reply.Number >= version
	default:
		return call.Reply.Number == version && !call.Replayed
	}
}
