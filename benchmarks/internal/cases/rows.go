package cases

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	"github.com/stockshard/stockshard/internal/cli/report"
)

func init() {
	register(Case{Name: "rows", Summary: "rate against shard count, for 1 and 4 replicas and three commit delays", run: rows})
}

func rows(ctx context.Context, b *bench) error {
	var (
		counts   = []int64{1, 4, 16, 64, 256}
		replicas = []int{1, 4}
		delays   = []time.Duration{0, 2 * time.Millisecond, 10 * time.Millisecond}
	)
	type point struct {
		replicas int
		delay    time.Duration
		rows     int64
	}
	var entries []*entry
	at := make(map[point]*entry)
	for _, r := range replicas {
		for _, delay := range delays {
			for _, n := range counts {
				e := &entry{
					name:  fmt.Sprintf("%s, %s delay, %s", report.Count(int64(r), "replica"), delay, report.Count(n, "row")),
					setup: rig.Setup{Replicas: r, Rows: n, Proxy: true},
					load: func(ctx context.Context, s *rig.Sale) (rig.Throughput, error) {
						s.DelayCommits(delay)
						return closedLoop(ctx, s, crowd, b.warmUp(), b.Length/2), nil
					},
				}
				entries, at[point{r, delay, n}] = append(entries, e), e
			}
		}
	}
	if err := b.race(ctx, entries...); err != nil {
		return err
	}

	var panels results.Panels
	for _, r := range replicas {
		panel := results.Panel{Title: fmt.Sprintf("Purchases a second, replicas: %d", r), XLabel: "stock rows"}
		for _, n := range counts {
			panel.X = append(panel.X, strconv.FormatInt(n, 10))
		}
		for _, delay := range delays {
			line := results.Line{Label: fmt.Sprintf("%d ms added to each commit", delay.Milliseconds())}
			for _, n := range counts {
				line.Values = append(line.Values, at[point{r, delay, n}].rate())
			}
			panel.Lines = append(panel.Lines, line)
		}
		panels = append(panels, panel)
	}
	b.chart(results.Chart{Name: "rows", Drawing: panels})
	b.note("Every run goes through a proxy, which holds each COMMIT back for the delay.")
	return nil
}
