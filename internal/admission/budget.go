// Package admission decides which calls to take on when there are too many.
//
// It goes by how long calls wait and how many are in flight, never by CPU, and needs
// no tuning. Reads give way first, then new purchases; finishing one comes last.
package admission

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/sale"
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

func (c Class) String() string {
	return [classes]string{"control", "finish", "purchase", "cached", "lookup"}[c]
}

// ceilings bound memory. A class is refused once all classes together have so many
// calls in flight, which leaves room for those above it.
var ceilings = [classes]int{Finish: 28_000, Purchase: 24_000, Cached: 22_000, Lookup: 20_000}

const (
	// maxPerQueue keeps one event, or the look-ups, from using up the ceilings.
	maxPerQueue = 16_000
	// lookupsUnderPressure keeps a trickle going while purchases are refused.
	lookupsUnderPressure = 4
)

var errOverloaded = &sale.Error{
	Reason:  sale.Overloaded,
	Message: "the service is overloaded, and this call did nothing; try again after the wait",
	Wait:    250 * time.Millisecond,
}

// A Budget is one replica's capacity. It is safe for concurrent use.
type Budget struct {
	now func() time.Time

	mu        sync.Mutex
	inFlight  int
	purchases map[string]*limit // by event, so that a busy one doesn't shed another's
	finishes  limit             // measured, to shed reads, but never enforced
	lookups   limit
	pressedAt time.Time
	sweptAt   time.Time
}

// NewBudget returns an idle budget.
func NewBudget() *Budget {
	return &Budget{now: time.Now, purchases: make(map[string]*limit)}
}

// A Pass is an admitted call. It must be given back with [Budget.Leave].
type Pass struct {
	class   Class
	event   string
	limit   *limit
	ahead   int
	entered time.Time
}

// Enter admits a call about an event, or refuses it at once.
func (b *Budget) Enter(class Class, event string) (Pass, error) {
	now := b.now()
	p := Pass{class: class, event: event, entered: now}
	if class == Control {
		return p, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch class {
	case Finish:
		p.limit = &b.finishes
	case Purchase:
		p.limit = b.purchaseLimit(event, now)
	case Lookup:
		p.limit = &b.lookups
	default:
	}
	if b.inFlight >= ceilings[class] || !b.hasRoom(class, p.limit, now) {
		return p, errOverloaded
	}
	b.inFlight++
	if p.limit != nil {
		p.ahead = p.limit.enter(now)
	}
	return p, nil
}

func (b *Budget) hasRoom(class Class, l *limit, now time.Time) bool {
	switch {
	case class == Finish, class == Cached:
		return true
	case l.inFlight >= maxPerQueue, l.stalled(now):
		return false // this may be one event's locks, so nothing else need yield
	case class == Lookup && b.pressed(now):
		return l.inFlight < lookupsUnderPressure
	case !l.full(now):
		return true
	case class == Purchase:
		b.pressedAt = now
	}
	l.lastRefusal = now
	return false
}

// Leave ends a call, and returns how long it took. Only calls that got an answer,
// a refusal by the sale's rules included, say how fast the database is.
func (b *Budget) Leave(p Pass, answered bool) time.Duration {
	now := b.now()
	took := now.Sub(p.entered)
	if p.class == Control {
		return took
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight--
	if p.limit == nil {
		return took
	}
	p.limit.inFlight--
	if answered {
		p.limit.answered(now, took, p.ahead)
	}
	if p.class == Purchase && p.limit.inFlight == 0 && !p.limit.active(now) {
		delete(b.purchases, p.event)
	}
	return took
}

func (b *Budget) purchaseLimit(event string, now time.Time) *limit {
	if now.Sub(b.sweptAt) > calmAfter {
		maps.DeleteFunc(b.purchases, func(_ string, l *limit) bool { return l.inFlight == 0 && !l.active(now) })
		b.sweptAt = now
	}
	l := b.purchases[event]
	if l == nil {
		l = &limit{}
		b.purchases[event] = l
	}
	return l
}

// Spare lifts an event's limit for a moment, because its stock is nearly gone. Its
// queue is then about to drain at the speed of reads, and a buyer is better served
// by a final answer than by being told to come back.
func (b *Budget) Spare(event string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.purchases[event]; l != nil {
		l.spareUntil = b.now().Add(stallAfter)
	}
}

// Pressed reports whether writes are short of capacity, so that all else should yield.
func (b *Budget) Pressed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.pressed(b.now())
}

func (b *Budget) pressed(now time.Time) bool {
	return now.Sub(b.pressedAt) < calmAfter || b.finishes.active(now)
}

// Yield makes a long job wait between its steps: not at all on an idle replica,
// briefly beside a sale, and longer beside one that is overloaded.
func (b *Budget) Yield(ctx context.Context) error {
	b.mu.Lock()
	var pause time.Duration
	switch {
	case b.pressed(b.now()):
		pause = 200 * time.Millisecond
	case len(b.purchases) > 0 || b.finishes.inFlight > 0:
		pause = 10 * time.Millisecond
	}
	b.mu.Unlock()
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
