package hot

import (
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/sale"
)

const (
	groupSenders = 2
	maxGroup     = 256
	maxWaiting   = 32_768
)

// A grouper sends callers' requests in groups, one event at a time, for the same
// reason that purchases commit in groups. A crowd thus needs only a few connections.
type grouper[Q, A any] struct {
	// send returns one answer per request, or fewer if Redis fails.
	send     func(*sale.Event, []Q) []A
	requests chan *request[Q, A]
	closing  chan struct{}
	senders  sync.WaitGroup
}

type request[Q, A any] struct {
	event  *sale.Event
	query  Q
	made   time.Time
	answer chan A // closed without one if Redis fails
}

func newGrouper[Q, A any](send func(*sale.Event, []Q) []A) *grouper[Q, A] {
	g := &grouper[Q, A]{send: send, requests: make(chan *request[Q, A], maxWaiting), closing: make(chan struct{})}
	for range groupSenders {
		g.senders.Go(g.loop)
	}
	return g
}

func (g *grouper[Q, A]) close() {
	close(g.closing)
	g.senders.Wait()
}

// ask returns the zero answer if Redis fails, or is too far behind.
func (g *grouper[Q, A]) ask(e *sale.Event, query Q) (answer A) {
	r := &request[Q, A]{event: e, query: query, made: time.Now(), answer: make(chan A, 1)}
	select {
	case g.requests <- r:
		return <-r.answer
	default:
		return answer
	}
}

func (g *grouper[Q, A]) loop() {
	for {
		select {
		case first := <-g.requests:
			for event, requests := range g.gather(first) {
				g.answer(event, requests)
			}
		case <-g.closing:
			return
		}
	}
}

// gather takes whatever has arrived.
func (g *grouper[Q, A]) gather(r *request[Q, A]) map[*sale.Event][]*request[Q, A] {
	byEvent := make(map[*sale.Event][]*request[Q, A])
	for n := 1; ; n++ {
		if time.Since(r.made) > timeout {
			close(r.answer)
		} else {
			byEvent[r.event] = append(byEvent[r.event], r)
		}
		if n == maxGroup {
			return byEvent
		}
		select {
		case r = <-g.requests:
		default:
			return byEvent
		}
	}
}

func (g *grouper[Q, A]) answer(e *sale.Event, requests []*request[Q, A]) {
	queries := make([]Q, len(requests))
	for i, r := range requests {
		queries[i] = r.query
	}
	answers := g.send(e, queries)
	for i, r := range requests {
		if i < len(answers) {
			r.answer <- answers[i]
		} else {
			close(r.answer)
		}
	}
}
