package sale

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/shard"
)

var queueNow = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// A queueWorld stands in for the store, on a frozen clock.
type queueWorld struct {
	event  *event.Event
	stock  map[string]int64
	orders map[string]*Reservation
	queue  map[QueueEntry]bool
}

// newQueueWorld has the tickets a, b and c, and a pool that b and c share.
func newQueueWorld() *queueWorld {
	none := int64(0)
	return &queueWorld{
		event: event.NewEvent(event.Record{ID: "e", Settings: event.Settings{
			HoldTTL: time.Hour, MaxHoldTTL: time.Hour, Pools: []event.Pool{{ID: "pool", ShardCount: 1}},
			Tickets: []event.Ticket{
				{ID: "a", Capacity: &none, ShardCount: 1},
				{ID: "b", Capacity: &none, ShardCount: 1, Draws: []event.Draw{{Pool: "pool", Units: 1}}},
				{ID: "c", Draws: []event.Draw{{Pool: "pool", Units: 2}}},
			},
		}}),
		stock: map[string]int64{}, orders: map[string]*Reservation{}, queue: map[QueueEntry]bool{},
	}
}

// queueUnits works out what a basket takes, without the code under test.
func queueUnits(items Basket) map[string]int64 {
	units := map[string]int64{}
	for _, item := range items {
		for id, n := range map[string]map[string]int64{"a": {"a": 1}, "b": {"b": 1, "pool": 1}, "c": {"pool": 2}}[item.Ticket] {
			units[id] += n * item.Quantity
		}
	}
	return units
}

// queueTake takes a basket out of stock, if it fits.
func queueTake(stock map[string]int64, items Basket) bool {
	units := queueUnits(items)
	for id, n := range units {
		if stock[id] < n {
			return false
		}
	}
	for id, n := range units {
		stock[id] -= n
	}
	return true
}

func (w *queueWorld) read(q Query) *Snapshot {
	s := &Snapshot{Now: queueNow, Stock: map[string][]shard.Row{}, Reservations: w.orders}
	for _, id := range q.Resources {
		s.Stock[id] = []shard.Row{{Units: w.stock[id]}}
	}
	subqueues := map[Subqueue]PositionRange{}
	for entry := range w.queue {
		positions, ok := subqueues[entry.Subqueue]
		if !ok {
			positions.First = entry.Position
		}
		subqueues[entry.Subqueue] = PositionRange{min(positions.First, entry.Position), max(positions.Last, entry.Position)}
		s.Unlisted = s.Unlisted || entry.Subqueue == NoWait
		for _, ticket := range entry.Subqueue.Tickets() {
			if slices.Contains(q.Tickets, ticket) {
				s.WaitedFor = append(s.WaitedFor, ticket)
			}
		}
		if q.QueueEnd {
			s.QueueEnd = max(s.QueueEnd, entry.Position)
		}
	}
	if q.Subqueues {
		s.Subqueues = subqueues
	}
	return s
}

func (w *queueWorld) entries() []QueueEntry {
	return slices.SortedFunc(maps.Keys(w.queue), QueueEntry.Compare)
}

// front reads a front. trim may shorten its plan, as tighter bounds would.
func (w *queueWorld) front(trim func([]SubqueueRead) []SubqueueRead) *QueueFront {
	plan := trim(PlanFront(w.event, w.read(QueryFor(w.event, []Command{ServeQueue{}}))))
	left := map[Subqueue]int{}
	for _, read := range plan {
		left[read.Subqueue] = read.Limit
	}
	var found []QueuedOrder
	for _, entry := range w.entries() {
		left[entry.Subqueue]--
		if left[entry.Subqueue] >= 0 {
			r := w.orders[entry.Reservation]
			found = append(found, QueuedOrder{entry, r.User, "", r.Items})
		}
	}
	return NewQueueFront(plan, found, nil)
}

// run commits one batch, and returns the outcomes of the commands after the front's.
func (w *queueWorld) run(front *QueueFront, own ...Command) []Outcome {
	commands := own
	if front != nil {
		commands = slices.Concat(front.Commands, own)
	}
	s := w.read(QueryFor(w.event, commands))
	s.Front = front
	d := Decide(w.event, s, commands)
	outcomes, writes := d.Outcomes, d.Writes
	for _, r := range writes.Reservations {
		w.orders[r.ID] = r
	}
	for _, entry := range writes.Enqueued {
		w.queue[entry] = true
	}
	for _, entry := range writes.Dequeued {
		delete(w.queue, entry)
	}
	for _, change := range writes.Stock {
		w.stock[change.Resource] += change.Units
	}
	return outcomes[len(outcomes)-len(own):]
}

func queueBasket(rng *rand.Rand, most int64) (items Basket) {
	for _, i := range rng.Perm(3)[:1+rng.IntN(2)] {
		items = append(items, Item{Ticket: string(rune('a' + i)), Quantity: 1 + rng.Int64N(most)})
	}
	return items
}

// However the queue is cut into batches, it ends as if one clerk had gone down it, and
// then turned to the direct order. So no earlier order that fits is passed over.
func TestQueueEndsAsIfServedOneByOne(t *testing.T) {
	t.Parallel()
	for seed := range uint64(400) {
		rng := rand.New(rand.NewPCG(seed, 0))
		w := newQueueWorld()
		size, most := 25, int64(3)
		trim := func(plan []SubqueueRead) []SubqueueRead {
			plan = plan[:min(len(plan), 1+rng.IntN(8))]
			for i := range plan {
				plan[i].Limit = min(plan[i].Limit, 2+rng.IntN(3))
			}
			return plan
		}
		if seed%100 == 0 { // large enough to meet the real bounds
			size, most, trim = 1500, 1+int64(seed/25), slices.Clone
		}

		for round := range 3 {
			var submits []Command
			for i := range size/2 + rng.IntN(size/2) {
				id := fmt.Sprint(round, "-", i)
				order := Reserve{ID: id, User: id, Items: queueBasket(rng, most)}
				submits = append(submits, &Submit{order, time.Duration(rng.IntN(4)) * time.Hour})
			}
			w.run(nil, submits...)
			for _, id := range []string{"a", "b", "pool"} {
				w.stock[id] += rng.Int64N(int64(size) * most / 2)
			}

			left, want := maps.Clone(w.stock), map[string]State{}
			for _, entry := range w.entries() {
				switch r := w.orders[entry.Reservation]; {
				case queueTake(left, r.Items):
					want[r.ID] = Held
				case entry.Subqueue == NoWait:
					want[r.ID] = Rejected
				default:
					want[r.ID] = Queued
				}
			}
			direct := &Reserve{ID: fmt.Sprint("direct", round), User: "direct", Items: queueBasket(rng, 2)}
			directFits := queueTake(left, direct.Items)

			var last Outcome
			for _, c := range []Command{direct, ServeQueue{}} {
				for rounds := 0; c != nil; rounds++ {
					require.LessOrEqual(t, rounds, len(want)+2, "seed %d: the queue has stopped moving", seed)
					var front *QueueFront
					if c.Lane() == ServeLane {
						front = w.front(trim)
					}
					outcome := w.run(front, c)[0]
					if c != (ServeQueue{}) {
						last = outcome
					}
					c = outcome.Next
				}
			}
			require.Equal(t, directFits, last.Err == nil, "seed %d: %v", seed, last.Err)
			for id, state := range want {
				require.Equal(t, state, w.orders[id].State, "seed %d, order %s", seed, id)
			}
			require.Equal(t, left, w.stock, "seed %d", seed)
		}
	}
}

func TestQueueYieldsToStockThatCameAfterItsFrontWasRead(t *testing.T) {
	t.Parallel()
	w := newQueueWorld()
	w.run(nil,
		&Submit{Reserve{ID: "large", User: "ann", Items: Basket{{Ticket: "a", Quantity: 2}}}, time.Hour},
		&Submit{Reserve{ID: "small", User: "bo", Items: Basket{{Ticket: "a", Quantity: 1}}}, time.Hour})
	w.stock["a"] = 1
	front := w.front(slices.Clone)
	w.stock["a"] = 2
	w.run(front)
	w.run(w.front(slices.Clone))
	assert.Equal(t, Held, w.orders["large"].State)
	assert.Equal(t, Queued, w.orders["small"].State)
}
