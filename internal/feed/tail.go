package feed

import (
	"context"
	"errors"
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
	// However often a tail is woken, it waits minPause between two polls, so its cost doesn't depend on
	// the number of watchers.
	minPause = 20 * time.Millisecond

	readPage = 1000 // reservations in one query
)

// A tail polls one event's feed for all of this replica's readers and watchers, whenever it is woken.
type tail struct {
	hub     *Hub
	eventID string
	users   int // guarded by the hub
	wake    background.Signal

	// Only the loop uses these.
	next      Cursor // the first change that watchers have not been given
	failovers int64  // the store's count of failovers when the watchers were last checked

	mu       sync.Mutex
	state    state
	watchers map[string][]*watcher // by reservation
	fresh    map[*watcher]struct{} // those that lack their first state
}

// A state is what one poll found.
type state struct {
	head store.FeedHead
	err  error
	// stale is closed when the next poll has ended.
	stale chan struct{}
}

func newTail(h *Hub, eventID string) *tail {
	return &tail{
		hub: h, eventID: eventID, wake: background.NewSignal(), state: state{stale: make(chan struct{})},
		watchers: make(map[string][]*watcher), fresh: make(map[*watcher]struct{}),
	}
}

func (t *tail) current() state {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state
}

func (t *tail) loop() {
	for !t.hub.retire(t, false) {
		head := t.current().head
		err := t.hub.jobs.RunLogged("follow changes", func(ctx context.Context) error { return t.poll(ctx, &head) })
		gone := reason.Of(err) == reason.EventNotFound
		if gone {
			t.hub.retire(t, true)
		}
		t.publish(head, err)
		if gone {
			return
		}
		time.Sleep(minPause)
		<-t.wake
	}
}

// poll numbers new changes, advances head, and sends the watchers what they lack.
func (t *tail) poll(ctx context.Context, head *store.FeedHead) error {
	latest, more, err := t.hub.store.NumberChanges(ctx, t.eventID)
	switch {
	case err != nil && !errors.Is(err, store.ErrLocked): // After ErrLocked, the numbered changes can still be read.
		return err
	case head.Epoch != 0 && head.Epoch != latest.Epoch:
		return reason.NoSuchEvent(t.eventID) // The event was deleted, and its id used again.
	case more:
		t.wake.Send()
	}
	*head = latest

	t.mu.Lock()
	watched := len(t.watchers) > 0
	t.mu.Unlock()
	if !watched {
		// No watcher needs the changes so far, because a first state that is read from now on
		// includes them.
		t.skipTo(*head)
	}
	if err := t.follow(ctx, *head); err != nil {
		return err
	}
	// A watcher may have been given a change that was never numbered, so the feed alone may not show that
	// it was lost. The watchers are therefore checked after every failover or outage.
	if failovers := t.hub.store.Failovers(); failovers != t.failovers || t.current().err != nil {
		if _, err := t.checkWatchers(ctx); err != nil {
			return err
		}
		t.failovers = failovers
	}
	t.mu.Lock()
	fresh := slices.Collect(maps.Keys(t.fresh))
	t.mu.Unlock()
	for page := range slices.Chunk(fresh, readPage) {
		if err := t.start(ctx, page); err != nil {
			return err
		}
	}
	return nil
}

func (t *tail) skipTo(head store.FeedHead) {
	t.next = Cursor{seq: head.LastSeq + 1, mark: markOf(head.LastBatch)}
}

// follow gives the watchers every change up to head, and possibly later ones.
func (t *tail) follow(ctx context.Context, head store.FeedHead) error {
	if t.next.beyond(head) {
		return t.reread(ctx, head)
	}
	for t.next.seq <= head.LastSeq {
		page, err := t.hub.store.TailChanges(ctx, t.eventID, t.next.seq)
		if err != nil {
			return err
		}
		if len(page.Sets) == 0 || t.next.contradicts(page) {
			return t.reread(ctx, head)
		}
		for _, set := range page.Sets {
			if set.Seq != t.next.seq || set.Err != nil {
				return t.reread(ctx, head)
			}
			t.deliver(set.Reservations, false)
			t.next = Cursor{seq: set.Seq + 1, mark: markOf(set.Batch)}
		}
	}
	return nil
}

// reread gives watchers the current state of their reservations, in place of changes that are
// trimmed, damaged or lost. They would otherwise wait for ever for a change that has already happened.
func (t *tail) reread(ctx context.Context, head store.FeedHead) error {
	current, err := t.checkWatchers(ctx)
	if err != nil {
		return err
	}
	t.deliver(current, false)
	t.skipTo(head)
	return nil
}

// start gives new watchers their first state.
func (t *tail) start(ctx context.Context, watchers []*watcher) error {
	stored, err := t.readWatched(ctx, watchers)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range watchers {
		if _, waiting := t.fresh[w]; waiting {
			delete(t.fresh, w)
			t.watchers[w.id] = append(t.watchers[w.id], w)
			w.newest = stored[w.id]
			w.push(update{reservation: w.newest})
		}
	}
	return nil
}

// readWatched reads the watchers' reservations with one query, and returns them by id.
func (t *tail) readWatched(ctx context.Context, watchers []*watcher) (map[string]*sale.Reservation, error) {
	ids := make([]string, len(watchers))
	for i, w := range watchers {
		ids[i] = w.id
	}
	found, err := t.hub.store.TailReservations(ctx, t.eventID, ids)
	byID := make(map[string]*sale.Reservation, len(found))
	for _, r := range found {
		byID[r.ID] = r
	}
	return byID, err
}

func (t *tail) deliver(changes []*sale.Reservation, early bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range changes {
		for _, w := range t.watchers[r.ID] {
			if w.newest == nil || r.Version > w.newest.Version {
				w.newest = r
			}
			w.push(update{reservation: r, early: early})
		}
	}
}

// publish records the result of a poll. After a failure, only the watchers that lack their first
// state get the error, because the tail will catch up for the others. If the event is gone, all of
// them get it.
func (t *tail) publish(head store.FeedHead, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.state.stale)
	t.state = state{head: head, err: err, stale: make(chan struct{})}
	if err == nil {
		return
	}
	for w := range t.fresh {
		w.push(update{err: err})
	}
	if reason.Of(err) == reason.EventNotFound {
		for _, watchers := range t.watchers {
			for _, w := range watchers {
				w.push(update{err: err})
			}
		}
	}
}
