package hot

import (
	"context"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// serviceActor is the name in the history for a change that the service makes by itself.
const serviceActor = "stockshard"

// A share is the stock that Redis may accept orders for.
type share struct {
	ticket string
	units  int64
}

// calibrate resets Redis's counts from the shares in MySQL and the orders in the log. It first
// creates a share for any hot ticket that lacks one. expected says that the counts should be right
// already, in which case any difference is reported as drift.
func (l *Layer) calibrate(ctx context.Context, e *event.Event, expected bool) error {
	snapshot, err := l.store.ReadShares(ctx, e)
	if err != nil {
		return err
	}
	shares, complete := sharesOf(e, snapshot)
	current := snapshot.Fence == e.Fence
	if current && !complete {
		d, err := l.admin.Edit(ctx, e.ID, serviceActor, event.ActionShare, (*event.Draft).OpenShares)
		if err != nil {
			return err
		}
		e = event.NewEvent(d.Record)
		if snapshot, err = l.store.ReadShares(ctx, e); err != nil {
			return err
		}
		shares, _ = sharesOf(e, snapshot)
	}
	expected = expected && current && complete
	drifts, err := l.redis.calibrate(ctx, e, shares, expected)
	if err != nil {
		return nil // The breaker reports a failure of Redis, and the next round tries again.
	}
	for i, drift := range drifts[:min(len(drifts), len(shares))] {
		if drift != 0 && expected {
			l.metrics.HotDrift.Add(float64(max(drift, -drift)))
			l.log.Info("corrected Redis's count", "event", e.ID, "ticket", shares[i].ticket, "drift", drift)
		}
	}
	return nil
}

// sharesOf returns what Redis may accept of each hot ticket, given a snapshot of all
// stock. It reports false if a hot ticket has no share yet.
func sharesOf(e *event.Event, s *sale.Snapshot) (shares []share, complete bool) {
	totals, complete := s.Totals(), true
	for i := range e.Tickets {
		t := &e.Tickets[i]
		if !t.Hot {
			continue
		}
		_, units, found := event.SplitShare(s.Stock[t.ID])
		allowed, _ := t.Available(func(id string) int64 { return totals[id] }) // Its pools may allow less.
		shares = append(shares, share{t.ID, min(units, allowed)})
		complete = complete && found
	}
	return shares, complete
}
