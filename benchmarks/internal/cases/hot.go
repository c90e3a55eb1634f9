package cases

import (
	"cmp"
	"context"
	"slices"

	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	"github.com/stockshard/stockshard/benchmarks/internal/rival"
)

func init() {
	register(Case{Name: "hot", Summary: "300 callers on one ticket through the Go client, against each rival", Default: true, run: hot})
	register(Case{Name: "single", Summary: "the same, by single calls", run: hotBySingleCalls})
	register(Case{Name: "ghz", Summary: "the same, driven by ghz", Default: true, run: hotUnderGhz})
}

// A field holds the results of every design under one load.
type field struct {
	ours, guarded, ceiling *entry
	rivals                 []*entry // slowest first, once they have been measured
}

func (f field) best() *entry { return f.rivals[len(f.rivals)-1] }

func hot(ctx context.Context, b *bench) error {
	f, err := b.raceDesigns(ctx, rig.Setup{GoClient: true}, b.holds(crowd))
	if err == nil {
		b.chart(f.chart("designs", "Purchases a second of one ticket, by 300 callers"))
	}
	return err
}

func hotBySingleCalls(ctx context.Context, b *bench) error {
	_, err := b.raceDesigns(ctx, rig.Setup{}, b.holds(crowd))
	return err
}

func hotUnderGhz(ctx context.Context, b *bench) error {
	_, err := b.raceDesigns(ctx, rig.Setup{}, func(ctx context.Context, s *rig.Sale) (rig.Throughput, error) {
		warmUp := closedLoop(ctx, s, crowd, 0, b.warmUp())
		t, err := s.Ghz(ctx, crowd, b.Length)
		t.Successes, t.Errors = t.Successes+warmUp.Successes, t.Errors+warmUp.Errors
		return t, err
	})
	return err
}

// raceDesigns runs a load on each design. The rivals are called through the Go client if stockshard is.
func (b *bench) raceDesigns(ctx context.Context, ours rig.Setup, l load) (field, error) {
	f := field{ours: &entry{name: us, setup: ours, load: l}}
	for _, design := range append(rival.Designs(), rival.Ceiling) {
		setup, err := b.tune(ctx, design)
		if err != nil {
			return f, err
		}
		setup.GoClient = ours.GoClient
		e := &entry{name: design.Name, setup: setup, load: l}
		switch design {
		case rival.Ceiling:
			f.ceiling = e
			continue
		case rival.Guarded:
			f.guarded = e
		}
		f.rivals = append(f.rivals, e)
	}
	if err := b.race(ctx, append([]*entry{f.ours, f.ceiling}, f.rivals...)...); err != nil {
		return f, err
	}
	slices.SortFunc(f.rivals, func(a, b *entry) int { return cmp.Compare(a.rate(), b.rate()) })
	b.report(
		results.Share("share of the ceiling", f.ours.rate(), f.ceiling.rate()),
		results.Ratio("against guarded", f.ours.rate(), f.guarded.rate()),
		results.Ratio("against the best rival, "+f.best().name, f.ours.rate(), f.best().rate()),
		results.Ratio("that rival's p99 against ours", f.best().p99(), f.ours.p99()),
	)
	return f, nil
}

// chart leaves out the ceiling, which sells nothing and would dwarf the rest.
func (f field) chart(name, title string) results.Chart {
	bars := results.Bars{Title: title, Bars: []results.Bar{{Label: us, Value: f.ours.rate()}}}
	for _, e := range slices.Backward(f.rivals) {
		bars.Bars = append(bars.Bars, results.Bar{Label: e.setup.Rival.Summary, Value: e.rate()})
	}
	return results.Chart{Name: name, Drawing: bars}
}
