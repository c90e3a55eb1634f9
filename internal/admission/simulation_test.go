package admission

import (
	"slices"
	"time"
)

const (
	tick = time.Millisecond
	// The simulated database: 3 batches of 100 every 30 ms are 10,000 calls a second.
	capacity    = 10_000
	openBatches = 3
)

// A world is a budget and the queues behind it, on a clock of their own.
type world struct {
	*Budget
	clock  time.Time
	queues []*simQueue
}

func newWorld() *world {
	w := &world{Budget: NewBudget(), clock: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	w.now = func() time.Time { return w.clock }
	return w
}

// A simQueue answers calls in order and in batches, as the scheduler does. A test
// changes its settings between runs.
type simQueue struct {
	class     Class
	event     string
	offered   int // calls a second
	crowd     int // further callers, who each call again as soon as they are answered or refused
	batchSize int
	batchTime time.Duration
	frozen    bool          // batches make no progress
	patience  time.Duration // after which a caller gives up, or 0
	scarce    bool          // each batch spares the event

	owed    int // thousandths of a call
	waiting []*simCall
	open    []*simBatch
	callers []*simCall // oldest first, for those who give up
	tally
}

type simCall struct {
	Pass
	left bool
}

type simBatch struct {
	calls   []*simCall
	started time.Time
	work    time.Duration
}

// A tally is what became of the calls of the last run.
type tally struct {
	refused, gaveUp, mostInFlight int
	delays                        []time.Duration // of those answered
}

func (t *tally) answered() int { return len(t.delays) }

func (t *tally) percentile(p int) time.Duration {
	slices.Sort(t.delays)
	return t.delays[(len(t.delays)-1)*p/100]
}

func (q *simQueue) inFlight() int {
	n := len(q.waiting)
	for _, b := range q.open {
		n += len(b.calls)
	}
	return n
}

func (w *world) add(class Class, event string, offered int) *simQueue {
	q := &simQueue{class: class, event: event, offered: offered, batchSize: 100, batchTime: 30 * time.Millisecond}
	w.queues = append(w.queues, q)
	return q
}

// run starts new tallies, and lets time pass.
func (w *world) run(d time.Duration) {
	for _, q := range w.queues {
		q.tally = tally{}
	}
	for range d / tick {
		w.clock = w.clock.Add(tick)
		for _, q := range w.queues {
			w.work(q)
			w.giveUp(q)
			q.owed += q.offered
			w.arrive(q, q.owed/1000)
			q.owed %= 1000
			w.arrive(q, min(q.crowd-q.inFlight(), q.batchSize*openBatches/30+max(1, q.crowd/1000))) // A crowd takes a second to arrive.
			w.startBatches(q)
		}
	}
}

func (w *world) arrive(q *simQueue, n int) {
	for range n {
		p, err := w.Enter(q.class, q.event)
		if err != nil {
			q.refused++
			continue
		}
		c := &simCall{Pass: p}
		q.waiting = append(q.waiting, c)
		if q.patience > 0 {
			q.callers = append(q.callers, c)
		}
		q.mostInFlight = max(q.mostInFlight, p.limit.inFlight)
	}
}

func (w *world) giveUp(q *simQueue) {
	for ; len(q.callers) > 0 && w.clock.Sub(q.callers[0].entered) >= q.patience; q.callers = q.callers[1:] {
		if c := q.callers[0]; !c.left {
			c.left = true
			q.gaveUp++
			w.Leave(c.Pass, false)
		}
	}
}

func (w *world) startBatches(q *simQueue) {
	for len(q.open) < openBatches && len(q.waiting) > 0 {
		if n := len(q.open); n > 0 && 2*len(q.waiting) < len(q.open[n-1].calls) {
			return
		}
		b := &simBatch{started: w.clock, work: q.batchTime}
		for ; len(q.waiting) > 0 && len(b.calls) < q.batchSize; q.waiting = q.waiting[1:] {
			if !q.waiting[0].left {
				b.calls = append(b.calls, q.waiting[0])
			}
		}
		q.open = append(q.open, b)
	}
}

func (w *world) work(q *simQueue) {
	if q.frozen {
		return
	}
	q.open = slices.DeleteFunc(q.open, func(b *simBatch) bool {
		b.work -= tick
		if b.work > 0 {
			return false
		}
		if q.scarce {
			w.LiftLimit(q.event)
		}
		for _, c := range b.calls {
			if !c.left {
				c.left = true
				q.delays = append(q.delays, w.Leave(c.Pass, true))
			}
		}
		if q.class != Lookup {
			w.ObserveBatch(q.event, w.clock.Sub(b.started))
		}
		return true
	})
}

// fill admits calls that never end until one is refused, and returns them.
func (w *world) fill(class Class, event func(i int) string) (passes []Pass) {
	for i := range 100_000 {
		p, err := w.Enter(class, event(i))
		if err != nil {
			break
		}
		passes = append(passes, p)
	}
	return passes
}

// admits tries one call, which ends at once.
func (w *world) admits(class Class, event string) bool {
	p, err := w.Enter(class, event)
	if err == nil {
		w.Leave(p, false)
	}
	return err == nil
}
