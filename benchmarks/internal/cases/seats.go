package cases

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	"github.com/stockshard/stockshard/benchmarks/internal/rival"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func init() {
	register(Case{Name: "seats", Summary: "a stadium sells out to parties of 1-4, against a row per seat", run: seats})
}

const (
	stadiumSeats, arenaSeats = 50_000, 5000
	seatsInARow              = 50
	largestParty             = 4
)

// A venue is an event with so many seats.
type venue int

// setup has enough copies of a small venue to fill a stadium.
func (v venue) setup() rig.Setup {
	return rig.Setup{Replicas: 2, GoClient: true, Events: stadiumSeats / int(v), Edit: func(e *pb.Event) {
		t := e.GetTickets()[0]
		t.Capacity, t.MaxPerOrder = nil, largestParty
		for i := range int(v) / seatsInARow {
			t.SeatRows = append(t.SeatRows, &pb.SeatRow{Name: fmt.Sprint("R", i), First: new(int64(1)), Last: new(int64(seatsInARow))})
		}
	}}
}

func seats(ctx context.Context, b *bench) error {
	var beforeRefusal []float64
	stadium := &entry{name: "stockshard, 50,000 seats", setup: venue(stadiumSeats).setup(), load: venue(stadiumSeats).load(&beforeRefusal)}
	arenas := &entry{name: "stockshard, 5,000 seats", setup: venue(arenaSeats).setup(), load: venue(arenaSeats).load(new([]float64))}
	other, err := b.tuneSeatRows(ctx)
	if err != nil {
		return err
	}
	if err := b.race(ctx, stadium, arenas, other); err != nil {
		return err
	}
	b.report(
		results.Number("stockshard against a row per seat", stadium.rate()/other.rate(), results.Times),
		results.Share("50,000 seats against 5,000", stadium.rate(), arenas.rate()),
		results.Share("sold before any pair was refused, at worst", slices.Min(beforeRefusal), 1).AtLeast(99),
	)
	b.note("Rates are of orders, until 99%% of the seats have gone. Each seat sold once, and every party sat together.")
	return nil
}

// tuneSeatRows sells a stadium on each number of connections.
func (b *bench) tuneSeatRows(ctx context.Context) (best *entry, _ error) {
	design, bestRate := rival.SeatRows, 0.0
	for _, connections := range design.Pools {
		e := &entry{name: design.Summary, setup: venue(stadiumSeats).setup(), load: venue(stadiumSeats).load(new([]float64))}
		e.setup.Rival, e.setup.Rows, e.setup.Connections = design, design.Rows, connections
		err := b.sale(ctx, e.setup, func(s *rig.Sale) error {
			t, err := e.load(ctx, s)
			b.progress("tuning %s: %.0f a second on %d connections", design.Name, t.Rate, connections)
			if t.Rate > bestRate {
				best, bestRate = e, t.Rate
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	b.note("Of %v connections on each replica, the rival did best on %d.", design.Pools, best.setup.Connections)
	return best, nil
}

// load sells out each event in turn. It adds to beforeRefusal the share of each that had sold before a pair was refused.
func (v venue) load(beforeRefusal *[]float64) load {
	return func(ctx context.Context, s *rig.Sale) (t rig.Throughput, _ error) {
		var orders int
		var took time.Duration
		var latencies []time.Duration
		for _, event := range s.Events() {
			began := time.Now()
			parties, err := sellOut(ctx, s, event)
			if err := cmp.Or(err, v.check(parties)); err != nil {
				return t, err
			}
			sold := 0
			for _, p := range parties {
				if len(p.seats) > 0 {
					t.Successes++
				}
				if len(p.seats) > 0 && sold < int(v)*99/100 {
					sold, orders, latencies = sold+len(p.seats), orders+1, append(latencies, p.end.Sub(p.start))
					took, began = took+p.end.Sub(began), p.end
				}
			}
			*beforeRefusal = append(*beforeRefusal, v.soldBeforeRefusal(parties))
		}
		slices.Sort(latencies)
		t.Rate, t.P50, t.P99 = float64(orders)/took.Seconds(), latencies[orders/2], latencies[orders*99/100]
		return t, nil
	}
}

// A party is one order. It has no seats if it was refused.
type party struct {
	size       int64
	seats      []string
	start, end time.Time
}

// sellOut returns the parties in the order that they were answered. A caller who is refused goes on with smaller ones.
func sellOut(ctx context.Context, s *rig.Sale, event string) (parties []party, _ error) {
	var mu sync.Mutex
	callers, ctx := errgroup.WithContext(ctx)
	for range crowd {
		callers.Go(func() error {
			for most := int64(largestParty); most > 0; {
				p := party{size: 1 + rand.Int64N(most), start: time.Now()}
				var err error
				if p.seats, err = s.HoldSeats(ctx, event, p.size); status.Code(err) == codes.FailedPrecondition {
					most = p.size - 1
				} else if err != nil {
					return err
				}
				mu.Lock()
				p.end = time.Now()
				parties = append(parties, p)
				mu.Unlock()
			}
			return nil
		})
	}
	err := callers.Wait()
	return parties, err
}

// check fails unless each seat has sold once, and every party sits together.
func (v venue) check(parties []party) error {
	sold := make(map[string]bool, v)
	for _, p := range parties {
		var row, first int
		for i, seat := range p.seats {
			if i == 0 {
				_, _ = fmt.Sscanf(seat, "R%d-%d", &row, &first) // Another name fails the next check.
			}
			if sold[seat] || seat != fmt.Sprintf("R%d-%d", row, first+i) || int64(len(p.seats)) != p.size {
				return fmt.Errorf("a party of %d got %v, which are apart or were sold before", p.size, p.seats)
			}
			sold[seat] = true
		}
	}
	if len(sold) != int(v) {
		return fmt.Errorf("%d of %d seats were sold", len(sold), v)
	}
	return nil
}

// soldBeforeRefusal is a lower bound. Once a pair has been refused, only single seats are left to sell, so it takes off every
// single seat that may have sold after that.
func (v venue) soldBeforeRefusal(parties []party) float64 {
	refused, late := time.Now(), 0
	for _, p := range parties {
		if p.size == 2 && len(p.seats) == 0 && p.start.Before(refused) {
			refused = p.start
		}
	}
	for _, p := range parties {
		if len(p.seats) == 1 && p.end.After(refused) {
			late++
		}
	}
	return 1 - float64(late)/float64(v)
}
