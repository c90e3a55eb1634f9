package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

const (
	lineInterval = 250 * time.Millisecond
	// With no line anywhere, only every so many intervals look for one.
	idleIntervals = 3
	// linesPerInterval bounds the cost of many waiting lists. They take turns.
	linesPerInterval = 32
)

// readTurn nominates the queued orders that a batch serves before its own. It returns
// nil if the batch is to do without.
func (e *Engine) readTurn(ctx context.Context, ev *event.Event, b *batch.Batch) (*sale.Turn, error) {
	// Replicas that serve one line conflict. The loser's own calls then try alone, in
	// case the winner has served all who were ahead of them. That also ends the batch,
	// so a drain that keeps losing can't shut out the calls behind it.
	if b.Lane != sale.Serves || b.Attempt()%2 == 0 {
		return nil, nil
	}
	snapshot, err := e.store.ReadQueue(ctx, ev)
	if err != nil {
		return nil, err
	}
	if err := e.checkCurrent(ctx, ev, snapshot, b.Lane); err != nil {
		return nil, err
	}
	if len(snapshot.Line) == 0 {
		return &sale.Turn{}, nil
	}
	return e.store.ReadTurn(ctx, ev.ID, sale.PlanTurn(ev, snapshot))
}

func hasCaller(c sale.Command) bool { return c != sale.Drain{} }

// A drainer keeps lines moving. This replica's own commits start a drain at once.
// Polling covers the rest: openings, deadlines, and replicas that have died.
type drainer struct {
	engine *Engine
	idle   int
	last   string // the event that was polled last

	mu      sync.Mutex
	lines   map[string]bool // events known to have a line
	running map[string]bool // true if it must go round again
}

func newDrainer(e *Engine) *drainer {
	return &drainer{engine: e, lines: make(map[string]bool), running: make(map[string]bool)}
}

// close returns once no further drain can start. The engine's life must have ended.
func (d *drainer) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.lines)
}

// committed starts a drain if a commit may have made one worthwhile.
func (d *drainer) committed(eventID string, w *sale.Writes) {
	if len(w.Joined) > 0 {
		d.mu.Lock()
		d.lines[eventID] = true
		d.mu.Unlock()
	}
	if len(w.Joined) > 0 || slices.ContainsFunc(w.Stock, func(c sale.StockChange) bool { return c.Units > 0 }) {
		d.drain(eventID)
	}
}

// drain serves an event's line in the background, if it has one.
func (d *drainer) drain(eventID string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, running := d.running[eventID]
	if !d.lines[eventID] || d.engine.life.Err() != nil {
		return
	}
	if d.running[eventID] = running; running {
		return
	}
	e := d.engine
	e.background.Go(func() {
		for again := true; again; again = d.goAgain(eventID) {
			// The batch has logged any failure, and the next poll tries again.
			_, _ = e.scheduler.Submit(e.life, eventID, sale.Drain{}).Wait()
		}
	})
}

func (d *drainer) goAgain(eventID string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	again := d.running[eventID] && d.engine.life.Err() == nil
	if d.running[eventID] = false; !again {
		delete(d.running, eventID)
	}
	return again
}

func (d *drainer) poll(ctx context.Context) error {
	d.mu.Lock()
	known := len(d.lines)
	d.mu.Unlock()
	if d.idle++; known == 0 && d.idle < idleIntervals {
		return nil
	}
	d.idle = 0
	events, err := d.engine.store.EventsWithLine(ctx)
	if err != nil {
		return err
	}
	d.mu.Lock()
	clear(d.lines)
	for id := range d.running {
		d.lines[id] = true // an order may have joined since the query
	}
	for _, id := range events {
		d.lines[id] = true
	}
	d.mu.Unlock()

	start, found := slices.BinarySearch(events, d.last)
	if found {
		start++
	}
	for i := range min(len(events), linesPerInterval) {
		d.last = events[(start+i)%len(events)]
		d.drain(d.last)
	}
	return nil
}
