package checker_test

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A script writes the history of an event that has two seats, and a limit of two tickets for each user.
// Each call takes one tick and follows the one before, unless [script.at] gives it other times. The
// database's clock is the run's.
type script struct {
	event  history.Event
	now    time.Duration
	length time.Duration // of the next call
	stored map[string]history.Version
}

const tick = time.Second

var twoSeats = history.Settings{Seats: 2, Venue: 2, TicketsPerUser: 2}

func newScript(short bool) *script {
	s := &script{event: history.Event{Short: short}, length: tick, stored: make(map[string]history.Version)}
	s.apply(twoSeats)
	return s
}

func seats(n int64) history.Basket { return history.Basket{history.Seat: n} }

func buy(order, user string, n int64) history.Request {
	return history.Request{RPC: history.Reserve, Order: order, User: user, Items: seats(n), Confirm: true}
}

func holdTwo(order, user string) history.Request {
	return history.Request{RPC: history.Reserve, Order: order, User: user, Items: seats(2)}
}

func submit(order, user string, n int64) history.Request {
	return history.Request{RPC: history.Submit, Order: order, User: user, Items: seats(n), Confirm: true}
}

var waitForTwo = history.Request{RPC: history.Submit, Order: "w", User: "wes", Items: seats(2), WaitTTL: time.Hour}

func buyPasses(order string, n int64) history.Request {
	return history.Request{RPC: history.Reserve, Order: order, User: "pat", Items: history.Basket{history.Pass: n}, Confirm: true}
}

func ask(rpc history.RPC, order string) history.Request {
	return history.Request{RPC: rpc, Order: order}
}

func giveBack(order string) history.Request {
	return history.Request{RPC: history.ReturnTickets, Order: order, ChangeID: "refund", Items: seats(1)}
}

// at sets the times of the next call.
func (s *script) at(start, end int) *script {
	s.now, s.length = time.Duration(start)*tick, time.Duration(end-start)*tick
	return s
}

func (s *script) call(r history.Request, outcome history.Outcome) *history.Call {
	s.event.Calls = append(s.event.Calls, history.Call{Request: r, Outcome: outcome, Start: s.now, End: s.now + s.length})
	s.now, s.length = s.now+s.length+tick, tick
	return &s.event.Calls[len(s.event.Calls)-1]
}

func (s *script) apply(settings history.Settings) {
	s.call(history.Request{RPC: history.ApplyEvent, Settings: settings}, history.OK)
}

// store commits the change that r asks for. The feed shows it long afterwards.
func (s *script) store(r history.Request, state history.State) {
	v := s.stored[r.Order]
	if r.Places() {
		v = history.Version{Order: r.Order, User: r.User, Items: r.Items}
	} else if r.RPC == history.ReturnTickets {
		v.Returned[history.Seat]++
	}
	v.Number, v.State, v.Updated = v.Number+1, state, s.now.Microseconds()
	s.stored[r.Order] = v
	s.event.Feed = append(s.event.Feed, history.Sighting{Version: v, At: time.Hour})
}

// do stores a change and acknowledges it.
func (s *script) do(r history.Request, state history.State) {
	s.store(r, state)
	s.answer(r)
}

// answer acknowledges a request with the order as it stands.
func (s *script) answer(r history.Request) *history.Call {
	call := s.call(r, history.OK)
	call.Reply = s.stored[r.Order]
	if r.RPC == history.ReturnTickets {
		call.PutBack = r.Items
	}
	return call
}

// accept answers a Submit from Redis, and so makes the event a hot one.
func (s *script) accept(r history.Request) *history.Call {
	s.event.Hot = true
	call := s.call(r, history.OK)
	call.Reply = history.Version{Order: r.Order, State: history.Accepted, User: r.User, Items: r.Items}
	return call
}

// reject stores an order as sold out.
func (s *script) reject(r history.Request) {
	s.store(r, history.Rejected)
	last := &s.event.Feed[len(s.event.Feed)-1]
	last.Reason = history.SoldOut
	s.stored[r.Order] = last.Version
}

// releaseAt100 sells the seats, and gives the event two passes a day. The second release is due at tick 100.
func (s *script) releaseAt100(carryOver bool) {
	s.event.Release = history.Release{Due: (100 * tick).Microseconds(), Quantity: 2, CarryOver: carryOver}
	s.do(buy("seats", "sam", 2), history.Confirmed)
}

// forget drops an order, as a database that is not durable would.
func (s *script) forget(order string) {
	delete(s.stored, order)
	s.event.Feed = slices.DeleteFunc(s.event.Feed, func(seen history.Sighting) bool { return seen.Order == order })
}

func (s *script) end() *history.Event {
	for _, v := range s.stored {
		s.event.Listed = append(s.event.Listed, v)
	}
	if s.event.Pulled == nil {
		s.pullAll()
	}
	return &s.event
}

// pullAll has PullChanges deliver the whole feed so far.
func (s *script) pullAll() {
	for _, seen := range s.event.Feed {
		s.event.Pulled = append(s.event.Pulled, seen.Version)
	}
}

// waveAt100 adds a third seat at tick 100.
func (s *script) waveAt100(outcome history.Outcome) {
	threeSeats := history.Settings{Seats: 3, Venue: 3}
	s.call(history.Request{RPC: history.ApplyEvent, Settings: threeSeats, Wave: (100 * tick).Microseconds()}, outcome)
}

func (s *script) pause() {
	s.apply(history.Settings{Seats: 2, Venue: 2, TicketsPerUser: 1, Paused: true})
}
