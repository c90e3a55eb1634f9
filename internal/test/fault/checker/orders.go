package checker

import (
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
	load load
}

func (o *order) last() history.Version { return o.changes[len(o.changes)-1].Version }

// A refusal is an answer, such as SOLD_OUT, that depends on the state of the sale. It must have been true
// at an instant of its window at which the order was at the given version.
type refusal struct {
	window
	reason  history.Outcome
	order   *order
	version int
	user    string
	items   history.Basket
}

// readOrders sorts the history by order.
func (c *check) readOrders(e *history.Event) {
	byID := make(map[string]*order)
	get := func(id string) *order {
		if byID[id] == nil {
			byID[id] = &order{id: id, changes: make([]change, 1, 3)}
			c.orders = append(c.orders, byID[id])
		}
		return byID[id]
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

// checkOnce makes sure that the order, and each of its returns, took effect once.
func (c *check) checkOnce(o *order) {
	firsts := make(map[string]*history.Call) // by return id; the order's own is ""
	returns := make(map[string]history.Basket)
	for _, call := range o.calls {
		isReturn := call.RPC == history.ReturnTickets
		if _, known := returns[call.ReturnID]; isReturn && !known && call.Outcome == history.Unknown {
			returns[call.ReturnID] = history.Basket{}
		}
		if call.Outcome != history.OK || call.Accepted() || !isReturn && !call.Places() {
			continue
		}
		if isReturn {
			if earlier := returns[call.ReturnID]; earlier != (history.Basket{}) && earlier != call.PutBack {
				c.fail(WrongReply, "%s put back %s, and before that %s", call, call.PutBack, earlier)
			}
			returns[call.ReturnID] = call.PutBack
		}
		switch first := firsts[call.ReturnID]; {
		case call.Replayed && !isReturn:
			c.Feats[Replay]++
		case call.Replayed:
		case first != nil:
			c.fail(TakenTwice, "neither was a replay: %s and %s", first, call)
		default:
			firsts[call.ReturnID] = call
		}
	}

	stored, left := 0, o.last().Returned
	for n := 1; n < len(o.changes); n++ {
		if o.changes[n].Returned != o.changes[n-1].Returned {
			stored++
		}
	}
	for _, items := range returns {
		left = left.Minus(items)
	}
	if stored > len(returns) {
		c.fail(TakenTwice, "%s has %d returns from %d return ids", o.last(), stored, len(returns))
	}
	if !left.Covers(history.Basket{}) {
		c.fail(Lost, "%s lacks a return that was acknowledged", o.last())
	}
}

// checkSettled makes sure that a later answer leaves a lost attempt nothing to do.
func (c *check) checkSettled(o *order, lost *history.Call) {
	settles := func(call *history.Call) bool {
		repeats := call.Request == lost.Request && !call.Outcome.Passing()
		abandons := call.AllowMissing && (lost.Places() || lost.Reacquire)
		return call.Start >= lost.End && call.Outcome.Answered() && (repeats || abandons)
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
	for n, change := range o.changes {
		if answersAt(call, change.Version) || n == 0 && c.refusesAccepted(o, call) {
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
	if call.Outcome.Passing() {
		r := refusal{window{call.Start, call.End}, call.Outcome, o, first, call.User, call.Items}
		if call.Reacquire {
			r.user, r.items = o.last().User, o.last().Items
		}
		c.refusals = append(c.refusals, r)
	}
}

// explain finds the calls that may have caused version n. Its window then starts no earlier than the first
// of them.
func (c *check) explain(o *order, n int) {
	old, next := o.changes[n-1], &o.changes[n]
	next.from, next.asked = max(next.from, old.from), old.asked
	if happensAlone(old.Version, next.Version) {
		if old.State == history.Held {
			c.Feats[Expiry]++
			return
		}
		c.Feats[Turn]++
		if next.State == history.Rejected {
			// The order was refused some time before its rejection was stored.
			c.refusals = append(c.refusals, refusal{window{old.from, next.to}, next.Reason, o, n - 1, next.User, next.Items})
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
		c.refusals = append(c.refusals, refusal{window{earliest, next.to}, next.Reason, o, 0, next.User, next.Items})
	}
	if !acknowledged {
		c.Feats[HiddenCommit]++
	}
	if old.State == history.Expired && next.State == history.Confirmed {
		c.Feats[Reacquisition]++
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
	case call.Accepted():
		return call.Retries && call.RPC == history.Submit // an earlier attempt may have gone to MySQL, unknown to Redis
	case call.Retries:
		return call.Reply.Number >= version
	default:
		return call.Reply.Number == version && !call.Replayed
	}
}
