package cases

import (
	"context"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	"github.com/stockshard/stockshard/benchmarks/internal/rival"
)

func init() {
	register(Case{Name: "hot", Summary: "300 callers on one ticket, against each rival", Default: true, run: hot})
}

// leads are how many times a rival's rate stockshard should reach. A rival that is
// not listed is measured, with no target.
var leads = map[string]float64{"guarded": 5}

// A contender is stockshard or a rival.
type contender struct {
	name  string
	setup rig.Setup
}

// A generator is a way to keep the callers busy.
type generator struct {
	name string
	run  func(*rig.Sale) (rig.Throughput, error)
}

func hot(ctx context.Context, b *bench) error {
	contenders := []contender{{name: "stockshard"}}
	for _, design := range rival.Designs() {
		c, err := b.tune(ctx, design)
		if err != nil {
			return err
		}
		contenders = append(contenders, c)
	}
	for _, g := range []generator{
		{"driver", func(s *rig.Sale) (rig.Throughput, error) {
			return closedLoop(ctx, s, crowd, b.warmUp(), b.Length), nil
		}},
		{"ghz", func(s *rig.Sale) (rig.Throughput, error) {
			warmUp := closedLoop(ctx, s, crowd, 0, b.warmUp())
			t, err := s.Ghz(ctx, crowd, b.Length)
			t.Errors += warmUp.Errors
			return t, err
		}},
	} {
		if err := b.compare(ctx, g, contenders); err != nil {
			return err
		}
	}
	return nil
}

// tune finds the number of connections that suits a rival on this machine.
func (b *bench) tune(ctx context.Context, design rival.Design) (contender, error) {
	rates := make([]float64, len(design.Pools))
	setup := func(i int) rig.Setup {
		return rig.Setup{Rival: design.Name, Rows: design.Rows, Connections: design.Pools[i]}
	}
	for i, pool := range design.Pools {
		err := b.sale(ctx, setup(i), func(s *rig.Sale) error {
			rates[i] = closedLoop(ctx, s, crowd, b.warmUp(), b.Length/2).Rate
			b.progress("tuning %s: %.0f purchases a second on %d connections", design.Name, rates[i], pool)
			return nil
		})
		if err != nil {
			return contender{}, err
		}
	}
	best := setup(slices.Index(rates, slices.Max(rates)))
	b.note("%s is %s. Of %v connections, it did best on %d.", design.Name, design.Summary, design.Pools, best.Connections)
	return contender{design.Name, best}, nil
}

// compare runs the contenders in turn, and sets the first against the others.
func (b *bench) compare(ctx context.Context, g generator, contenders []contender) error {
	runs := make([]struct {
		rates, p99s []float64
		errors      int
	}, len(contenders))
	for round, i := range b.turns(len(contenders)) {
		c, r := contenders[i], &runs[i]
		err := b.sale(ctx, c.setup, func(s *rig.Sale) error {
			t, err := g.run(s)
			if err != nil {
				return err
			}
			r.rates, r.p99s, r.errors = append(r.rates, t.Rate), append(r.p99s, results.Millis(t.P99)), r.errors+t.Errors
			b.progress("%s, round %d of %d: %s made %.0f purchases a second", g.name, round+1, b.Rounds, c.name, t.Rate)
			return nil
		})
		if err != nil {
			return err
		}
	}

	for i, c := range contenders {
		name := g.name + ": " + c.name
		b.report(
			results.Median(name+", purchases", runs[i].rates, results.PerSecond),
			results.Median(name+", p99", runs[i].p99s, results.Milliseconds),
			results.Count(name+", errors", runs[i].errors).Exactly(0),
		)
		if i == 0 {
			continue
		}
		lead := results.Number(fmt.Sprintf("%s: %s against %s", g.name, contenders[0].name, c.name),
			driver.Median(runs[0].rates)/driver.Median(runs[i].rates), results.Times)
		if target, ok := leads[c.name]; ok {
			lead = lead.AtLeast(target)
		}
		b.report(lead)
	}
	return nil
}
