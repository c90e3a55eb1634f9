package hot

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

const (
	// closeSharesAfter is how long a replica may fail to read an event's log before it closes the shares.
	closeSharesAfter = 5 * time.Second
	// unmarkAfter is how long the shares may stay closed before the hot marks go off. It leaves time
	// for a failover, which Sentinel by default begins after 30 s.
	unmarkAfter = time.Minute
)

// An outage is a run of failures to read one event's log. It goes by the log and not the breaker,
// because a Redis that is read-only, or a cluster that has lost a node, still answers other calls.
type outage struct {
	since     time.Time
	checkedAt time.Time
	// closedAtFence is the event's fence when this replica closed the shares. It closes them once for
	// each fence, so that it doesn't keep undoing the work of replicas that can reach Redis.
	closedAtFence int64
}

// rideOutage takes an event's stock away from Redis, in two steps, while its log can't be read.
//
// A replica can't tell whether Redis is down or only it is cut off, so it lets the others answer
// through MySQL. First it closes the shares, which spreads their stock over the ordinary rows. Any
// replica that reaches Redis opens them again at its next calibration. If none does, Redis is down
// for all, and the marks go off.
func (w *logWriter) rideOutage(ctx context.Context, e *event.Event) error {
	if !e.HasHot() {
		w.outage = outage{}
		return nil
	}
	w.outage.since = cmp.Or(w.outage.since, time.Now())
	if time.Since(w.outage.since) < closeSharesAfter || time.Since(w.outage.checkedAt) < calibrateInterval {
		return nil
	}
	w.outage.checkedAt = time.Now()
	if w.outage.closedAtFence != e.Fence {
		return w.closeShares(ctx, e)
	}
	return w.unmarkIfAbandoned(ctx, e)
}

func (w *logWriter) closeShares(ctx context.Context, e *event.Event) error {
	why := fmt.Sprintf("a replica could not use Redis for %s", closeSharesAfter)
	d, err := w.admin.Edit(ctx, e.ID, serviceActor, event.ActionShare, func(d *event.Draft) error { return d.CloseShares(why) })
	if err != nil {
		return err
	}
	w.outage.closedAtFence = d.Fence
	if d.Changed() {
		w.log.Warn("closed the event's hot shares; any replica that can use Redis will open them again", "event", e.ID)
	}
	return nil
}

// unmarkIfAbandoned turns the hot marks off if the shares have stayed closed for unmarkAfter. Opening
// or closing one is a change to the event, so the time of its last change says how long that has been.
func (w *logWriter) unmarkIfAbandoned(ctx context.Context, e *event.Event) error {
	if w.catalog.Now().Sub(e.ChangeTime()) < unmarkAfter {
		return nil
	}
	// This read spares the sale an edit's locks for as long as other replicas keep the shares open.
	snapshot, err := w.store.ReadShares(ctx, e)
	if err != nil {
		return err
	}
	if _, open := sharesOf(e, snapshot); open {
		return nil
	}
	why := "no replica could use Redis for " + event.FormatDuration(unmarkAfter)
	d, err := w.admin.Edit(ctx, e.ID, serviceActor, event.ActionBreaker, func(d *event.Draft) error {
		if d.Revision != e.Revision {
			return nil
		}
		return d.UnmarkHot(why)
	})
	if err == nil && d.Changed() {
		w.log.Warn("turned the event's hot marks off; apply them again once Redis is well", "event", e.ID, "why", why)
	}
	return err
}
