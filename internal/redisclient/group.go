package redisclient

import (
	"sync"
	"time"
)

const (
	groupSenders = 2
	maxGroup     = 256
	maxWaiting   = 32_768
)

// A Grouper sends concurrent requests that share a key in one round trip, for the same reason that
// purchases commit in batches. Many callers thus need only a few connections.
type Grouper[K comparable, Q, A any] struct {
	send     func(K, []Q) []A
	requests chan *request[K, Q, A]
	closing  chan struct{}
	senders  sync.WaitGroup
}

type request[K comparable, Q, A any] struct {
	key    K
	query  Q
	made   time.Time
	answer chan A // closed without one if Redis fails
}

// NewGrouper returns a grouper whose send returns one answer for each request, or fewer if Redis fails.
func NewGrouper[K comparable, Q, A any](send func(K, []Q) []A) *Grouper[K, Q, A] {
	g := &Grouper[K, Q, A]{send: send, requests: make(chan *request[K, Q, A], maxWaiting), closing: make(chan struct{})}
	for range groupSenders {
		g.senders.Go(g.loop)
	}
	return g
}

// Close waits for the requests that have been sent. No call may be in flight.
func (g *Grouper[K, Q, A]) Close() {
	close(g.closing)
	g.senders.Wait()
}

// Ask sends a query and waits for its answer. It returns the zero answer if Redis fails, or is too
// far behind.
func (g *Grouper[K, Q, A]) Ask(key K, query Q) A { return <-g.Post(key, query) }

// Post is [Grouper.Ask] for a caller who might stop waiting for the answer.
func (g *Grouper[K, Q, A]) Post(key K, query Q) <-chan A {
	r := &request[K, Q, A]{key: key, query: query, made: time.Now(), answer: make(chan A, 1)}
	select {
	case g.requests <- r:
	default:
		close(r.answer)
	}
	return r.answer
}

func (g *Grouper[K, Q, A]) loop() {
	for {
		select {
		case first := <-g.requests:
			for key, requests := range g.gather(first) {
				g.answer(key, requests)
			}
		case <-g.closing:
			return
		}
	}
}

// gather groups r and the requests that are waiting behind it by key. It fails any that has waited
// too long.
func (g *Grouper[K, Q, A]) gather(r *request[K, Q, A]) map[K][]*request[K, Q, A] {
	byKey := make(map[K][]*request[K, Q, A])
	for n := 1; ; n++ {
		if time.Since(r.made) > timeout {
			close(r.answer)
		} else {
			byKey[r.key] = append(byKey[r.key], r)
		}
		if n == maxGroup {
			return byKey
		}
		select {
		case r = <-g.requests:
		default:
			return byKey
		}
	}
}

func (g *Grouper[K, Q, A]) answer(key K, requests []*request[K, Q, A]) {
	queries := make([]Q, len(requests))
	for i, r := range requests {
		queries[i] = r.query
	}
	answers := g.send(key, queries)
	for i, r := range requests {
		if i < len(answers) {
			r.answer <- answers[i]
		} else {
			close(r.answer)
		}
	}
}
