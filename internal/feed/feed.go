// Package feed delivers committed changes: all of an event's to readers of its feed,
// and one reservation's to its watchers.
//
// For each event that anyone follows, a replica runs one tail, which has the changes
// numbered and reads them once for all watchers.
package feed

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	// SequenceInterval is how often [Hub.Sequence] should be called.
	SequenceInterval = 2 * time.Second

	maxWatchers = 50_000
	maxReaders  = 500 // each makes queries of its own
)

var errTooMany = &reason.Error{Reason: reason.Overloaded, Message: "this replica has too many open streams; try again, or poll", Wait: time.Second}

// A Runner runs a step of background work with a time limit, and logs its failure.
type Runner func(what string, step func(context.Context) error) error

// A Hub is safe for concurrent use.
type Hub struct {
	store *store.Store
	run   Runner
	tails sync.WaitGroup

	mu                sync.Mutex
	byEvent           map[string]*tail
	written           map[string]struct{} // events that may have unnumbered changes
	watchers, readers int
}

// NewHub returns a hub that does nothing until it is used.
func NewHub(s *store.Store, run Runner) *Hub {
	return &Hub{store: s, run: run, byEvent: make(map[string]*tail), written: make(map[string]struct{})}
}

// Wait returns once all work has ended. No stream may be open.
func (h *Hub) Wait() { h.tails.Wait() }

// Written tells the hub what this replica has committed. Its own watchers need not wait
// for the changes to be numbered.
func (h *Hub) Written(eventID string, changes []*sale.Reservation) {
	h.mu.Lock()
	h.written[eventID] = struct{}{}
	t := h.byEvent[eventID]
	h.mu.Unlock()
	if t != nil {
		t.deliver(changes, true)
		t.nudge()
	}
}

// Sequence numbers what this replica has written, so that a first follower finds no
// backlog. Followers don't depend on it: a tail numbers whatever it finds.
func (h *Hub) Sequence(ctx context.Context) error {
	h.mu.Lock()
	events := slices.Collect(maps.Keys(h.written))
	h.mu.Unlock()
	for _, id := range events {
		h.mu.Lock()
		delete(h.written, id)
		h.mu.Unlock()
		if err := h.sequenceAll(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (h *Hub) sequenceAll(ctx context.Context, eventID string) (err error) {
	for more := true; more && err == nil; {
		_, more, err = h.store.Sequence(ctx, eventID)
	}
	return unlessGone(err)
}

// Trim drops the changes that are older than retention.
func (h *Hub) Trim(ctx context.Context, retention time.Duration) error {
	now, err := h.store.Now(ctx)
	if err != nil {
		return err
	}
	cutoff := now.Add(-retention)
	events, err := h.store.FeedsOlderThan(ctx, cutoff)
	for _, id := range events {
		if err == nil {
			err = h.sequenceAll(ctx, id) // a replica may have died before it did
		}
		for more := true; more && err == nil; {
			more, err = h.store.TrimFeed(ctx, id, cutoff)
			err = unlessGone(err)
		}
	}
	return err
}

func unlessGone(err error) error {
	if reason.Of(err) == reason.EventNotFound {
		return nil
	}
	return err
}

// join counts a stream against its bound, and returns the event's tail.
func (h *Hub) join(eventID string, count *int, limit int) (t *tail, leave func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if *count >= limit {
		return nil, nil, errTooMany
	}
	if t = h.byEvent[eventID]; t == nil {
		t = newTail(h, eventID)
		h.byEvent[eventID] = t
		h.tails.Go(t.loop)
	}
	*count++
	t.users++
	t.nudge()
	return t, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		*count--
		t.users--
		t.nudge()
	}, nil
}

// retire ends a tail that has no users, or must end regardless.
func (h *Hub) retire(t *tail, regardless bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.users > 0 && !regardless {
		return false
	}
	delete(h.byEvent, t.eventID)
	return true
}
