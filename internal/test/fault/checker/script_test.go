package checker_test

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A script writes the history of an event that has two seats, for two tickets a user.
// Each call takes one tick and follows the one before, unless at says otherwise.
type script struct {
	event  history.Event
	now    time.Duration
	length time.Duration // of the next call
	stored map[string]history.Version
}

var twoSeats = history.Settings{Seats: 2, Venue: 2, TicketsPerUser: 2}

func newScript(short bool) *script {
	s := &script{event: history.Event{Short: short}, length: 1, stored: make(map[string]history.Version)}
	s.apply(twoSeats)
	return s
}

func seats(n int64) history.Basket { return history.Basket{history.Seat: n} }

func buy(order, user string, n int64) history.Request {
	return history.Request{RPC: history.Reserve, Order: order, User: user, Items: seats(n), Confirm: true}
}

func hold(order, user string, n int64) history.Request {
	return history.Request{RPC: history.Reserve, Order: order, User: user, Items: seats(n)}
}

func ask(rpc history.RPC, order string) history.Request {
	return history.Request{RPC: rpc, Order: order}
}

func giveBack(order string) history.Request {
	return history.Request{RPC: history.ReturnTickets, Order: order, ReturnID: "refund", Items: seats(1)}
}

// at sets the times of the next call.
func (s *script) at(start, end time.Duration) *script {
	s.now, s.length = start, end-start
	return s
}

func (s *script) call(r history.Request, outcome history.Outcome) *history.Call {
	s.event.Calls = append(s.event.Calls, history.Call{Request: r, Outcome: outcome, Start: s.now, End: s.now + s.length})
	s.now, s.length = s.now+s.length+1, 1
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
	v.Number, v.State = v.Number+1, state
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
	if call.Reply = s.stored[r.Order]; r.RPC == history.ReturnTickets {
		call.PutBack = r.Items
	}
	return call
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
	return &s.event
}
