// Package admission decides which calls to take on when there are too many.
//
// It judges by how long calls wait and how many are in flight, never by CPU, and needs no tuning.
// Reads are refused first, then new purchases, and last of all the calls that finish an order.
package admission

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/wait"
)

// A Class is a kind of call.
type Class uint8

// The classes, in order of priority.
const (
	Control  Class = iota // health and administration, which are always admitted
	Finish                // confirm, cancel, extend and return
	Purchase              // new orders
	Cached                // reads that memory can answer
	Lookup                // reads that need the database
	classes
)

// Classes lists every class.
func Classes() []Class { return []Class{Control, Finish, Purchase, Cached, Lookup} }

func (c Class) String() string {
	return [classes]string{"control", "finish", "purchase", "cached", "lookup"}[c]
}

// ceilings bound memory. A class is refused once all classes together have as many calls in
// flight as its ceiling, which leaves room for the classes of higher priority.
var ceilings = [classes]int{Finish: 28_000, Purchase: 24_000, Cached: 22_000, Lookup: 20_000}

const (
	// These keep one event's writes below every ceiling, so that an event whose rows are locked
	// can't get other events' calls refused. The room between the two is kept for finishing orders.
	maxPerEvent        = 19_000
	maxBeforePurchases = 16_000
	maxLookups         = 16_000
	// lookupsUnderPressure is how many look-ups may still run while writes are short of capacity.
	lookupsUnderPressure = 4
	// liftFor is how long [Budget.LiftLimit] lasts.
	liftFor = 2 * time.Second

	// These are how long a long job waits between its steps.
	pauseBesideSale    = 10 * time.Millisecond
	pauseUnderPressure = 200 * time.Millisecond
)

// ErrOverloaded is the refusal of a call that is shed.
var ErrOverloaded = &reason.Error{
	Reason:  reason.Overloaded,
	Message: "the service is overloaded, and this call did nothing; try again after the wait",
	Wait:    250 * time.Millisecond,
}

// A Budget is one replica's capacity. It is safe for concurrent use.
type Budget struct {
	now func() time.Time

	mu              sync.Mutex
	inFlight        [classes]int
	events          map[string]*eventWrites // by event, so that a busy one doesn't get another's calls refused
	purchases       limit                   // of all events, because many small backlogs add up to a large one
	lookups         limit
	pressureAt      time.Time
	lookupRefusedAt time.Time // when a look-up was last refused for the sake of writes
	sweptAt         time.Time
}

// eventWrites are the writes of one event that are in flight.
type eventWrites struct {
	purchases   limit
	finishes    limit // never enforced, and measured only to decide when to refuse reads
	liftedUntil time.Time
}

func (w *eventWrites) inFlight() int { return w.purchases.inFlight + w.finishes.inFlight }

// idle reports whether there is nothing about the event worth remembering.
func (w *eventWrites) idle(now time.Time) bool {
	return w.inFlight() == 0 && !w.purchases.overloaded(now)
}

// NewBudget returns an idle budget.
func NewBudget() *Budget {
	return &Budget{now: time.Now, events: make(map[string]*eventWrites), purchases: newPurchaseLimit()}
}

// A Pass is an admitted call. It must be given back with [Budget.Leave].
type Pass struct {
	class   Class
	event   string
	writes  *eventWrites // nil unless the call is a write
	limit   *limit
	entered time.Time
}

// Enter admits a call about an event, or refuses it at once.
func (b *Budget) Enter(class Class, event string) (Pass, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	if class != Control && b.budgeted() >= ceilings[class] {
		b.purchases.sample.full = b.purchases.sample.full || class == Purchase
		return Pass{}, ErrOverloaded
	}
	p := Pass{class: class, event: event, entered: now}
	room := true
	switch class {
	case Finish:
		p.writes = b.writesOf(event, now)
		p.limit, room = &p.writes.finishes, p.writes.inFlight() < maxPerEvent
	case Purchase:
		p.writes = b.writesOf(event, now)
		p.limit, room = &p.writes.purchases, b.admitsPurchase(p.writes, now)
	case Lookup:
		p.limit, room = &b.lookups, b.admitsLookup(now)
	default:
	}
	if !room {
		return Pass{}, ErrOverloaded
	}
	b.inFlight[class]++
	if p.limit != nil {
		p.limit.enter(now)
	}
	if class == Purchase {
		b.purchases.enter(now)
	}
	return p, nil
}

// budgeted returns the calls in flight that count toward the ceilings.
func (b *Budget) budgeted() (n int) {
	for _, calls := range b.inFlight[Finish:] {
		n += calls
	}
	return n
}

func (b *Budget) admitsPurchase(w *eventWrites, now time.Time) bool {
	switch {
	case w.inFlight() >= maxBeforePurchases:
		w.purchases.sample.full = true
		return false
	case w.purchases.stalled(now):
		return false
	}
	return now.Before(w.liftedUntil) || w.purchases.admits(now) && (b.withinShare(w) || b.purchases.admits(now))
}

// withinShare reports whether an event has fewer purchases in flight than it would get if the bound on
// all events' purchases were divided evenly between them.
func (b *Budget) withinShare(w *eventWrites) bool {
	return w.purchases.inFlight*len(b.events) < b.purchases.bound()
}

func (b *Budget) admitsLookup(now time.Time) bool {
	l := &b.lookups
	if b.underPressure(now) || now.Sub(b.lookupRefusedAt) < overloadLasts {
		// Writes recover as soon as look-ups are refused, which doesn't mean that the flood of
		// look-ups is over. So each refusal beside a write prolongs the restriction.
		room := l.inFlight < lookupsUnderPressure
		if !room && b.inFlight[Finish]+b.inFlight[Purchase] > 0 {
			b.lookupRefusedAt = now
		}
		return room
	}
	return l.inFlight < maxLookups && !l.stalled(now) && l.admits(now)
}

// Leave ends a call, and returns how long it took. answered says that the call succeeded or was
// refused by the sale's rules. Only such calls show how fast the database is.
func (b *Budget) Leave(p Pass, answered bool) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	took := now.Sub(p.entered)
	b.inFlight[p.class]--
	if p.limit != nil {
		p.limit.leave(now, took, answered)
	}
	if p.class == Purchase {
		b.purchases.leave(now, took, answered)
	}
	if p.writes == nil {
		return took
	}
	// Writes that get no answer may be waiting for one event's locks, and then refusing reads would
	// not help them.
	if answered {
		b.pressureAt = slices.MaxFunc([]time.Time{b.pressureAt, p.limit.overloadedAt, p.limit.backlogAt}, time.Time.Compare)
	}
	if p.writes.idle(now) {
		delete(b.events, p.event)
	}
	return took
}

func (b *Budget) writesOf(event string, now time.Time) *eventWrites {
	if now.Sub(b.sweptAt) > overloadLasts {
		maps.DeleteFunc(b.events, func(_ string, w *eventWrites) bool { return w.idle(now) })
		b.sweptAt = now
	}
	w := b.events[event]
	if w == nil {
		w = &eventWrites{purchases: newPurchaseLimit()}
		b.events[event] = w
	}
	return w
}

// ObserveBatch tells the budget how long the database took over one of an event's small batches. A
// call would take that long even with no backlog, so refusing others can't shorten that part.
func (b *Budget) ObserveBatch(event string, took time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.purchases.observeBase(took)
	if w := b.events[event]; w != nil {
		w.purchases.observeBase(took)
		w.finishes.observeBase(took)
	}
}

// MaxWait returns how long a new order for an event may have waited and still be put in a batch, or
// 0 if there is no bound. Refusing older orders clears the backlog that built up before an overload
// was noticed, which would otherwise make every later order late as well.
func (b *Budget) MaxWait(event string) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	switch w := b.events[event]; {
	case w == nil, now.Before(w.liftedUntil):
	case w.purchases.exceeded(now):
		return 2 * w.purchases.target()
	case b.purchases.exceeded(now) && !b.withinShare(w):
		return 2 * b.purchases.target()
	}
	return 0
}

// LookupTooLate reports whether a look-up has waited so long for a connection that it should be
// refused, for the same reason as in [Budget.MaxWait].
func (b *Budget) LookupTooLate(waited time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.now()
	return waited > 2*targetDelay && b.lookups.inFlight > minLimit && (b.underPressure(now) || b.lookups.overloaded(now))
}

// LiftLimit lifts an event's limit for a moment, because its stock is nearly gone. Once it is gone,
// the backlog clears quickly, as a refusal needs only a read. A final answer then serves a buyer
// better than being told to come back.
func (b *Budget) LiftLimit(event string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if w := b.events[event]; w != nil {
		w.liftedUntil = b.now().Add(liftFor)
	}
}

// InFlight returns how many calls of a class have been admitted and have not ended.
func (b *Budget) InFlight(class Class) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.inFlight[class]
}

// UnderPressure reports whether writes are short of capacity, so that all else should yield.
func (b *Budget) UnderPressure() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.underPressure(b.now())
}

func (b *Budget) underPressure(now time.Time) bool { return now.Sub(b.pressureAt) < overloadLasts }

// Yield makes a long job wait between its steps. It doesn't wait on an idle replica, waits briefly
// while orders are in flight, and waits longer during an overload.
func (b *Budget) Yield(ctx context.Context) error {
	if pause := b.pause(); pause > 0 {
		wait.For(ctx, pause)
	}
	return ctx.Err()
}

func (b *Budget) pause() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.underPressure(b.now()):
		return pauseUnderPressure
	case b.inFlight[Finish]+b.inFlight[Purchase] > 0:
		return pauseBesideSale
	default:
		return 0
	}
}
