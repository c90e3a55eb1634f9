package cases

import (
	"context"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	"github.com/stockshard/stockshard/benchmarks/internal/rival"
	"github.com/stockshard/stockshard/internal/cli/report"
)

func init() {
	register(Case{Name: "callers", Summary: "rate, latency and memory from 1 to 10,000 callers", run: callers})
}

func callers(ctx context.Context, b *bench) error {
	levels := []int{1, 30, crowd, 3000, 10_000}
	rivalSetup, err := b.tune(ctx, rival.Guarded)
	if err != nil {
		return err
	}
	var (
		entries       []*entry
		ours, guarded = make(map[int]*entry), make(map[int]*entry)
		resident      []float64
	)
	for _, n := range levels {
		ours[n] = &entry{name: report.Count(int64(n), "caller") + ": " + us, load: b.holds(n)}
		guarded[n] = &entry{name: report.Count(int64(n), "caller") + ": guarded", setup: rivalSetup, load: b.holds(n)}
		entries = append(entries, ours[n], guarded[n])
	}
	ours[10_000].load = b.watchingMemory(b.holds(10_000), &resident)
	if err := b.race(ctx, entries...); err != nil {
		return err
	}

	series := func(of map[int]*entry, value func(*entry) float64) (values []float64) {
		for _, n := range levels {
			values = append(values, value(of[n]))
		}
		return values
	}
	b.report(
		results.Number("1 caller: "+us+", median latency", ours[1].p50(), results.Milliseconds),
		results.Ratio("1 caller: median latency against guarded", ours[1].p50(), guarded[1].p50()),
		results.Share("3,000 callers: against our rate with 300", ours[3000].rate(), ours[crowd].rate()),
		results.Share("10,000 callers: against our rate with 300", ours[10_000].rate(), ours[crowd].rate()),
		results.Number("10,000 callers: most resident memory", slices.Max(resident), results.MiB),
	)

	panel := func(title string, value func(*entry) float64) results.Panel {
		p := results.Panel{Title: title, XLabel: "callers", Lines: []results.Line{
			{Label: us, Values: series(ours, value)}, {Label: rival.Guarded.Summary, Values: series(guarded, value)},
		}}
		for _, n := range levels {
			p.X = append(p.X, strconv.Itoa(n))
		}
		return p
	}
	b.chart(results.Chart{Name: "callers", Drawing: results.Panels{
		panel("Purchases a second", (*entry).rate), panel("p99, in ms", (*entry).p99),
	}})
	return nil
}

// watchingMemory adds samples of the replica's resident memory to mib while l runs.
func (b *bench) watchingMemory(l load, mib *[]float64) load {
	return func(ctx context.Context, s *rig.Sale) (t rig.Throughput, err error) {
		var running errgroup.Group
		running.Go(func() error {
			vitals, err := s.Servers[0].Watch(ctx, driver.During(time.Now().Add(b.warmUp()), b.Length))
			*mib = append(*mib, vitals.ResidentMiB...)
			return err
		})
		running.Go(func() (err error) {
			t, err = l(ctx, s)
			return err
		})
		err = running.Wait()
		return t, err
	}
}
