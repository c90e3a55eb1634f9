// Package feed delivers committed changes. A reader gets all the changes of an event, a watcher those of one
// reservation, and a consumer those of all events.
//
// A replica runs one tail for each event that has readers or watchers. When the event has
// new changes, the tail numbers them, and reads them once for all watchers.
package feed

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	// numberInterval is how often a replica numbers its changes if nobody follows them.
	numberInterval = 2 * time.Second

	maxWatchers = 50_000
	maxReaders  = 500 // Each reader makes queries of its own.
)

var errTooMany = &reason.Error{
	Reason: reason.Overloaded, Message: "this replica has too many open streams; try again, or poll", Wait: time.Second,
}

// A Hub is safe for concurrent use.
type Hub struct {
	store *store.Store
	jobs  *background.Group
	tails sync.WaitGroup

	mu                sync.Mutex
	byEvent           map[string]*tail
	written           map[string]struct{} // events that may have unnumbered changes
	watchers, readers int
}

// StartHub returns a hub that numbers changes, and drops those older than retention, until
// jobs is stopped.
func StartHub(jobs *background.Group, s *store.Store, retention time.Duration) *Hub {
	h := &Hub{store: s, jobs: jobs, byEvent: make(map[string]*tail), written: make(map[string]struct{})}
	jobs.Every(busyInterval, nil, "look for changes", (&lookout{hub: h}).look)
	jobs.Every(numberInterval, nil, "number changes", h.numberWritten)
	jobs.Every(min(time.Minute, retention/2), nil, "trim the change feed", func(ctx context.Context) error {
		return h.trim(ctx, retention)
	})
	return h
}

// Wait returns once all work has ended. No stream may be open.
func (h *Hub) Wait() { h.tails.Wait() }

// Committed tells the hub what this replica has committed, so that the replica's own watchers need
// not wait for the changes to be numbered.
func (h *Hub) Committed(eventID string, w *sale.Writes) {
	h.mu.Lock()
	h.written[eventID] = struct{}{}
	t := h.byEvent[eventID]
	h.mu.Unlock()
	if t != nil {
		t.deliver(w.Reservations, true)
		t.wake.Send()
	}
}

// numberWritten numbers the changes that this replica has written, so that an event's first reader
// doesn't have to wait while many are numbered. It only saves time, because a tail numbers whatever
// it finds.
func (h *Hub) numberWritten(ctx context.Context) error {
	h.mu.Lock()
	events := slices.Collect(maps.Keys(h.written))
	h.mu.Unlock()
	return background.ForEach(ctx, events, func(id string) error {
		h.mu.Lock()
		delete(h.written, id)
		h.mu.Unlock()
		return h.numberAll(ctx, id)
	})
}

func (h *Hub) numberAll(ctx context.Context, eventID string) (err error) {
	for more := true; more && err == nil; {
		_, more, err = h.store.NumberChanges(ctx, eventID)
	}
	return err
}

// trim drops the changes that are older than retention.
func (h *Hub) trim(ctx context.Context, retention time.Duration) error {
	now, err := h.store.Now(ctx)
	if err != nil {
		return err
	}
	cutoff := now.Add(-retention)
	events, err := h.store.FeedsOlderThan(ctx, cutoff)
	if err != nil {
		return err
	}
	return background.ForEach(ctx, events, func(id string) error {
		err := h.numberAll(ctx, id) // A replica may have died before it numbered its changes.
		for more := true; more && err == nil; {
			more, err = h.store.TrimFeed(ctx, id, cutoff)
		}
		return err
	})
}

// join adds a stream to count, unless that has reached limit, and returns the event's tail.
func (h *Hub) join(eventID string, count *int, limit int) (t *tail, leave func(), err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if *count >= limit {
		return nil, nil, errTooMany
	}
	t = h.byEvent[eventID]
	if t == nil {
		t = newTail(h, eventID)
		h.byEvent[eventID] = t
		h.tails.Go(t.loop)
	}
	*count++
	t.users++
	t.wake.Send()
	return t, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		*count--
		t.users--
		t.wake.Send()
	}, nil
}

// retire removes a tail from the hub if it has no users, or in any case if regardless is set. It
// reports whether it did.
func (h *Hub) retire(t *tail, regardless bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.users > 0 && !regardless {
		return false
	}
	delete(h.byEvent, t.eventID)
	return true
}
