package sweep

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/purchase"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	queueInterval = 250 * time.Millisecond
	// While no event has a queue, the database is asked only once in idleIntervals intervals.
	idleIntervals = 3
	// queuesPerInterval bounds the cost of many queues, which are served in rotation.
	queuesPerInterval = 32
	// A queue with many different baskets is slow to read. So after a queue has been served, polls skip it for
	// restFactor times as long as that took, or for maxRest if that is less. A commit or an edit on this replica
	// still has it served at once.
	restFactor, maxRest = 20, 2 * time.Second

	relistInterval = 5 * time.Second
)

// A queueServer keeps queues moving. After a commit or an edit on this replica, it serves that
// event's queue at once. It polls for everything else: openings, deadlines, and the work of
// replicas that have died.
type queueServer struct {
	store     *store.Store
	purchases *purchase.Path
	jobs      *background.Group

	// Only poll uses these.
	idle int    // intervals since the database was last asked
	last string // the event that was polled last

	mu        sync.Mutex
	hasQueue  map[string]bool
	restUntil map[string]time.Time
	// serving has the events that are being served. True means that something has changed
	// meanwhile, so that the event must be served again.
	serving map[string]bool
}

// ServeQueues starts to serve every event's queue, until jobs is stopped. It must be called
// before purchases is given a command, or events are edited.
func ServeQueues(jobs *background.Group, s *store.Store, c *catalog.Catalog, purchases *purchase.Path) {
	q := &queueServer{
		store: s, purchases: purchases, jobs: jobs,
		hasQueue: make(map[string]bool), restUntil: make(map[string]time.Time), serving: make(map[string]bool),
	}
	purchases.OnCommit(q.committed)
	c.OnPublish(q.serve)
	jobs.Every(queueInterval, nil, "find queued orders", q.poll)
	jobs.Every(relistInterval, nil, "list the tickets that are waited for", q.relist)
}

// committed serves the queue if a commit has added orders to it, or put stock back.
func (q *queueServer) committed(eventID string, w *sale.Writes) {
	if len(w.Enqueued) > 0 {
		q.mu.Lock()
		q.hasQueue[eventID] = true
		q.mu.Unlock()
	}
	if len(w.Enqueued) > 0 || slices.ContainsFunc(w.Stock, func(c sale.StockChange) bool { return c.Units > 0 }) {
		q.serve(eventID)
	}
}

// serve serves an event's queue in the background, if it has one.
func (q *queueServer) serve(eventID string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.hasQueue[eventID] {
		return
	}
	if _, running := q.serving[eventID]; running {
		q.serving[eventID] = true
		return
	}
	q.serving[eventID] = false
	q.jobs.Go(func() {
		for again := true; again; {
			started := time.Now()
			// The batch logs any failure, and the next poll tries again.
			q.purchases.DoAll(q.jobs.Context(), eventID, sale.ServeQueue{})
			again = q.mustServeAgain(eventID, time.Since(started))
		}
	})
}

func (q *queueServer) mustServeAgain(eventID string, took time.Duration) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.restUntil[eventID] = time.Now().Add(min(restFactor*took, maxRest))
	if q.serving[eventID] && q.jobs.Context().Err() == nil {
		q.serving[eventID] = false
		return true
	}
	delete(q.serving, eventID)
	return false
}

func (q *queueServer) poll(ctx context.Context) error {
	q.mu.Lock()
	known := len(q.hasQueue)
	q.mu.Unlock()
	q.idle++
	if known == 0 && q.idle < idleIntervals {
		return nil
	}
	q.idle = 0
	events, err := q.store.EventsWithQueue(ctx)
	if err != nil {
		return err
	}
	events = q.remember(events)

	start, found := slices.BinarySearch(events, q.last)
	if found {
		start++
	}
	for i := range min(len(events), queuesPerInterval) {
		q.last = events[(start+i)%len(events)]
		q.serve(q.last)
	}
	return nil
}

// remember replaces the list of events that have a queue, and returns those of them that a poll may serve now.
func (q *queueServer) remember(events []string) []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.hasQueue)
	for id := range q.serving {
		q.hasQueue[id] = true // An order may have joined since the query.
	}
	for _, id := range events {
		q.hasQueue[id] = true
	}
	maps.DeleteFunc(q.restUntil, func(_ string, until time.Time) bool { return time.Now().After(until) })
	return slices.DeleteFunc(events, func(id string) bool {
		_, resting := q.restUntil[id]
		_, serving := q.serving[id]
		return resting || serving
	})
}

// relist makes each event's rows in waited_for agree with its queue, so that direct orders read the queue only if they must.
func (q *queueServer) relist(ctx context.Context) error {
	events, err := q.store.EventsWaitedFor(ctx)
	if err != nil {
		return err
	}
	q.mu.Lock()
	events = slices.AppendSeq(events, maps.Keys(q.hasQueue))
	q.mu.Unlock()
	slices.Sort(events)
	return background.ForEach(ctx, slices.Compact(events), func(id string) error { return q.store.RelistWaiters(ctx, id) })
}
