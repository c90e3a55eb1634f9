package hot

import (
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

const (
	groupSenders = 2
	maxGroup     = 256
	maxWaiting   = 32_768
)

// A grouper groups requests by event.
type grouper[Q, A any] = keyedGrouper[*event.Event, Q, A]

// A keyedGrouper sends callers' requests in groups, one key at a time, for the same
// reason that purchases commit in groups. A crowd thus needs only a few connections.
type keyedGrouper[K comparable, Q, A any] struct {
	// send returns one answer per request, or fewer if Redis fails.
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

func newGrouper[K comparable, Q, A any](send func(K, []Q) []A) *keyedGrouper[K, Q, A] {
	g := &keyedGrouper[K, Q, A]{send: send, requests: make(chan *request[K, Q, A], maxWaiting), closing: make(chan struct{})}
	for range groupSenders {
		g.senders.Go(g.loop)
	}
	return g
}

func (g *keyedGrouper[K, Q, A]) close() {
	close(g.closing)
	g.senders.Wait()
}

// ask returns the zero answer if Redis fails, or is too far behind.
func (g *keyedGrouper[K, Q, A]) ask(key K, query Q) A { return <-g.post(key, query) }

// post is ask for a caller who may not wait for the answer.
func (g *keyedGrouper[K, Q, A]) post(key K, query Q) <-chan A {
	r := &request[K, Q, A]{key: key, query: query, made: time.Now(), answer: make(chan A, 1)}
	select {
	case g.requests <- r:
	default:
		close(r.answer)
	}
	return r.answer
}

func (g *keyedGrouper[K, Q, A]) loop() {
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

// gather takes whatever has arrived.
func (g *keyedGrouper[K, Q, A]) gather(r *request[K, Q, A]) map[K][]*request[K, Q, A] {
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

func (g *keyedGrouper[K, Q, A]) answer(key K, requests []*request[K, Q, A]) {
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
