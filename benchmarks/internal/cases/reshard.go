package cases

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func init() {
	register(Case{Name: "reshard", Summary: "1 to 64 to 4 stock rows under 300 callers", run: reshard})
}

func reshard(ctx context.Context, b *bench) error {
	steps := []int64{64, 4}
	b.progress("from 1 row to %v", steps)
	return b.sale(ctx, rig.Setup{Rows: 1}, func(s *rig.Sale) error {
		stage := b.Length / 2
		run := driver.During(time.Now().Add(b.warmUp()), stage*time.Duration(len(steps)+1))
		changes := make([]driver.Window, len(steps))
		var admin errgroup.Group
		admin.Go(func() (err error) {
			for i, rows := range steps {
				if err := driver.SleepUntil(ctx, run.From.Add(stage*time.Duration(i+1))); err != nil {
					return err
				}
				if changes[i], err = setRows(ctx, s.Servers[0].Admin, rows); err != nil {
					return fmt.Errorf("reshard to %d rows: %w", rows, err)
				}
			}
			return nil
		})
		calls := driver.Closed(ctx, crowd, run.To, s.Hold)
		if err := admin.Wait(); err != nil {
			return err
		}

		limit := results.Millis(prompt)
		b.report(
			results.Number("purchases", calls.Goodput(run), results.PerSecond),
			results.Count("false SOLD_OUT", len(calls.Only(driver.SoldOut))).Exactly(0).Guaranteed(),
			results.Count("failed purchases", len(calls.Except(driver.OK))).Exactly(0),
			results.Time("longest gap between successes", calls.LongestGap(run)).Under(limit),
			results.Time("slowest call before any change", calls.EndedIn(driver.Window{From: run.From, To: changes[0].From}).Latency(100)),
		)
		for i, change := range changes {
			near := driver.Window{From: change.From, To: change.To.Add(prompt)}
			b.report(
				results.Time(fmt.Sprintf("to %d rows: the change itself", steps[i]), change.Length()),
				results.Time(fmt.Sprintf("to %d rows: slowest call near it", steps[i]), calls.OpenIn(near).Latency(100)).Under(limit),
			)
		}
		b.note("A call is near a change if it was outstanding during it, or in the %s after.", prompt)
		return nil
	})
}

// setRows reshards the ticket, checks its rows, and returns the window that the call took.
func setRows(ctx context.Context, admin pb.AdminServiceClient, rows int64) (driver.Window, error) {
	start := time.Now()
	request := &pb.SetShardCountRequest{EventId: rig.Event, TicketId: rig.Ticket, ShardCount: rows}
	if _, err := admin.SetShardCount(ctx, request); err != nil {
		return driver.Window{}, err
	}
	change := driver.Window{From: start, To: time.Now()}
	event, err := admin.GetEvent(ctx, &pb.GetEventRequest{EventId: rig.Event})
	if err != nil {
		return change, err
	}
	if found := len(event.GetStock()[0].GetRows()); int64(found) != rows {
		return change, fmt.Errorf("the ticket has %d", found)
	}
	return change, nil
}
