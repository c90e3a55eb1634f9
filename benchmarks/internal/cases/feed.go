package cases

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "feed", Summary: "what the change feed costs 300 callers on one ticket", run: feed})
}

func feed(ctx context.Context, b *bench) error {
	b.progress("building stockshard with and without the feed")
	with, without, err := b.rig.BuildFeedPair(ctx)
	if err != nil {
		return err
	}
	builds := []struct {
		name, binary string
		reader       bool
		rates        []float64
	}{
		{name: "without the feed", binary: without},
		{name: "with the feed", binary: with},
		{name: "with the feed and a reader", binary: with, reader: true},
	}
	var failed int
	var read []float64
	for round, i := range b.turns(len(builds)) {
		build := &builds[i]
		err := b.sale(ctx, rig.Setup{Binary: build.binary}, func(s *rig.Sale) error {
			var (
				reader  errgroup.Group
				changes atomic.Int64
			)
			reading, stop := context.WithCancel(ctx)
			if build.reader {
				reader.Go(func() error { return s.ReadChanges(reading, func() { changes.Add(1) }) })
			}
			t := closedLoop(ctx, s, crowd, b.warmUp(), b.Length)
			stop()
			if err := reader.Wait(); err != nil {
				return err
			}
			build.rates, failed = append(build.rates, t.Rate), failed+t.Errors
			if build.reader {
				read = append(read, 100*float64(changes.Load())/float64(s.Placed()))
			}
			b.progress("round %d of %d: %.0f purchases a second %s", round+1, b.Rounds, t.Rate, build.name)

			rows, err := s.FeedRows(ctx)
			if err == nil && (rows == 0) != (build.binary == without) {
				err = fmt.Errorf("the build %s wrote %d rows of it, so the comparison is void", build.name, rows)
			}
			return err
		})
		if err != nil {
			return err
		}
	}

	for _, build := range builds {
		b.report(results.Median("purchases "+build.name, build.rates, results.PerSecond))
	}
	bare := driver.Median(builds[0].rates)
	b.report(
		results.Share("cost of the feed", bare-driver.Median(builds[1].rates), bare),
		results.Share("cost of the feed and a reader", bare-driver.Median(builds[2].rates), bare),
		results.Median("changes that the reader had when the load ended", read, results.Percent),
		results.Count("errors", failed).Exactly(0),
	)
	b.note("Both builds are of the present source, and differ in the one function that writes the feed's row. " +
		"The reader runs in the driver, on the same cores.")
	return nil
}
