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

var lineNow = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// A lineWorld stands in for the store, on a frozen clock.
type lineWorld struct {
	event  *event.Event
	stock  map[string]int64
	orders map[string]*Reservation
	line   map[Spot]bool
}

// newLineWorld has the tickets a, b and c, and a pool that b and c share.
func newLineWorld() *lineWorld {
	none := int64(0)
	return &lineWorld{
		event: event.NewEvent(event.Record{ID: "e", Settings: event.Settings{
			HoldTTL: time.Hour, MaxHoldTTL: time.Hour, Pools: []event.Pool{{ID: "pool", ShardCount: 1}},
			Tickets: []event.Ticket{
				{ID: "a", Capacity: &none, ShardCount: 1},
				{ID: "b", Capacity: &none, ShardCount: 1, Draws: []event.Draw{{Pool: "pool", Units: 1}}},
				{ID: "c", Draws: []event.Draw{{Pool: "pool", Units: 2}}},
			},
		}}),
		stock: map[string]int64{}, orders: map[string]*Reservation{}, line: map[Spot]bool{},
	}
}

// lineUnits works out what a basket takes, without the code under test.
func lineUnits(items Basket) map[string]int64 {
	units := map[string]int64{}
	for _, item := range items {
		for id, n := range map[string]map[string]int64{"a": {"a": 1}, "b": {"b": 1, "pool": 1}, "c": {"pool": 2}}[item.Ticket] {
			units[id] += n * item.Quantity
		}
	}
	return units
}

// lineTake takes a basket out of stock, if it fits.
func lineTake(stock map[string]int64, items Basket) bool {
	units := lineUnits(items)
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

func (w *lineWorld) read(q Query) *Snapshot {
	s := &Snapshot{Now: lineNow, Stock: map[string][]shard.Row{}, Reservations: w.orders, Line: map[Strand]Span{}}
	for _, id := range q.Resources {
		s.Stock[id] = []shard.Row{{Units: w.stock[id]}}
	}
	for spot := range w.line {
		span, ok := s.Line[spot.Strand]
		if !ok {
			span.First = spot.Position
		}
		s.Line[spot.Strand] = Span{min(span.First, spot.Position), max(span.Last, spot.Position)}
	}
	return s
}

func (w *lineWorld) spots() []Spot { return slices.SortedFunc(maps.Keys(w.line), Spot.Compare) }

// turn reads a turn. trim may shorten its plan, as tighter bounds would.
func (w *lineWorld) turn(trim func([]StrandRead) []StrandRead) *Turn {
	plan := trim(PlanTurn(w.event, w.read(StockQuery(w.event))))
	left := map[Strand]int{}
	for _, read := range plan {
		left[read.Strand] = read.Limit
	}
	var found []Nominee
	for _, spot := range w.spots() {
		if left[spot.Strand]--; left[spot.Strand] >= 0 {
			r := w.orders[spot.Reservation]
			found = append(found, Nominee{spot, r.User, r.Items})
		}
	}
	return NewTurn(plan, found, nil)
}

// run commits one batch, and returns the outcomes of the commands after the turn's.
func (w *lineWorld) run(turn *Turn, own ...Command) []Outcome {
	commands := own
	if turn != nil {
		commands = slices.Concat(turn.Commands, own)
	}
	s := w.read(QueryFor(w.event, commands))
	s.Turn = turn
	outcomes, writes := Decide(w.event, s, commands)
	for _, r := range writes.Reservations {
		w.orders[r.ID] = r
	}
	for _, spot := range writes.Joined {
		w.line[spot] = true
	}
	for _, spot := range writes.Left {
		delete(w.line, spot)
	}
	for _, change := range writes.Stock {
		w.stock[change.Resource] += change.Units
	}
	return outcomes[len(outcomes)-len(own):]
}

func lineBasket(rng *rand.Rand, most int64) (items Basket) {
	for _, i := range rng.Perm(3)[:1+rng.IntN(2)] {
		items = append(items, Item{Ticket: string(rune('a' + i)), Quantity: 1 + rng.Int64N(most)})
	}
	return items
}

// However the line is cut into turns, it ends as if one clerk had gone down it, and
// then turned to the direct order. So no earlier order that fits is passed over.
func TestLineEndsAsIfServedOneByOne(t *testing.T) {
	t.Parallel()
	for seed := range uint64(400) {
		rng := rand.New(rand.NewPCG(seed, 0))
		w := newLineWorld()
		size, most := 25, int64(3)
		trim := func(plan []StrandRead) []StrandRead {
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
				submits = append(submits, &Submit{Reserve{ID: id, User: id, Items: lineBasket(rng, most)}, time.Duration(rng.IntN(4)) * time.Hour})
			}
			w.run(nil, submits...)
			for _, id := range []string{"a", "b", "pool"} {
				w.stock[id] += rng.Int64N(int64(size) * most / 2)
			}

			left, want := maps.Clone(w.stock), map[string]State{}
			for _, spot := range w.spots() {
				switch r := w.orders[spot.Reservation]; {
				case lineTake(left, r.Items):
					want[r.ID] = Held
				case spot.Strand == NoWait:
					want[r.ID] = Rejected
				default:
					want[r.ID] = Queued
				}
			}
			direct := &Reserve{ID: fmt.Sprint("direct", round), User: "direct", Items: lineBasket(rng, 2)}
			directFits := lineTake(left, direct.Items)

			var last Outcome
			for _, c := range []Command{direct, Drain{}} {
				for turns := 0; c != nil; turns++ {
					require.LessOrEqual(t, turns, len(want)+2, "seed %d: the line has stopped moving", seed)
					var turn *Turn
					if c.Lane() == Serves {
						turn = w.turn(trim)
					}
					outcome := w.run(turn, c)[0]
					if c != (Drain{}) {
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

func TestLineYieldsToStockThatCameAfterItsTurnWasRead(t *testing.T) {
	t.Parallel()
	w := newLineWorld()
	w.run(nil,
		&Submit{Reserve{ID: "large", User: "ann", Items: Basket{{Ticket: "a", Quantity: 2}}}, time.Hour},
		&Submit{Reserve{ID: "small", User: "bo", Items: Basket{{Ticket: "a", Quantity: 1}}}, time.Hour})
	w.stock["a"] = 1
	turn := w.turn(slices.Clone)
	w.stock["a"] = 2
	w.run(turn)
	w.run(w.turn(slices.Clone))
	assert.Equal(t, Held, w.orders["large"].State)
	assert.Equal(t, Queued, w.orders["small"].State)
}
