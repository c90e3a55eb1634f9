package hot

import (
	"cmp"
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

const (
	// A log writer reads its log every busyLogInterval just after it has found orders, every
	// slowLogInterval once its event has ended or is no longer hot, and otherwise every
	// idleLogInterval. If its event has ended or is no longer hot, and the log is empty, it stops.
	// That is called retiring.
	busyLogInterval = 10 * time.Millisecond
	idleLogInterval = 100 * time.Millisecond
	slowLogInterval = 5 * time.Second

	calibrateInterval = 2 * time.Second
)

// A logWriter writes one event's accepted orders from the log in Redis to MySQL.
type logWriter struct {
	*Layer
	eventID string

	lastOrders         time.Time
	outage             outage // zero while the log can be read
	calibratedAt       time.Time
	calibratedRevision int64
	finished           bool // the last round found nothing left to do at calibratedRevision
}

func (w *logWriter) loop(wake background.Signal) {
	for pause := time.Duration(0); ; {
		select {
		case <-time.After(pause):
		case <-wake:
		case <-w.jobs.Context().Done():
			return
		}
		err := w.jobs.RunLogged("store accepted orders", func(ctx context.Context) (err error) {
			pause, err = w.round(ctx)
			return err
		})
		if (w.finished || reason.Of(err) == reason.EventNotFound) && w.retire(w.eventID, w.calibratedRevision) {
			return
		}
		if pause > 0 || err != nil {
			time.Sleep(busyLogInterval) // A wake-up must not cut the pause shorter than this.
		}
		if err != nil {
			pause = idleLogInterval
		}
	}
}

// round stores the oldest orders of the log, and returns how long to pause.
func (w *logWriter) round(ctx context.Context) (time.Duration, error) {
	w.finished = false
	e, err := w.catalog.Get(ctx, w.eventID)
	if err != nil {
		return 0, err
	}
	idle, selling := slowLogInterval, e.HasHot() && !e.Ended(w.catalog.Now())
	if selling {
		idle = idleLogInterval
	}
	page, err := w.redis.readLog(ctx, e, w.name)
	if err != nil {
		w.calibratedAt = time.Time{} // The counts may have changed in any way meanwhile.
		return idle, w.rideOutage(ctx, e)
	}
	w.outage = outage{}
	if page == nil {
		return idle, nil
	}

	stored, storeErr := w.storeAll(ctx, e, page.orders)
	// If the ack fails, the breaker reports it. The next round then stores the orders again, and
	// MySQL treats them as repeats.
	if w.redis.ack(ctx, e, page, stored) != nil || storeErr != nil {
		return idle, storeErr
	}
	// No order is in both the log and MySQL now, so a calibration counts none twice.
	expected := page.calibrated && e.Revision == w.calibratedRevision
	if !expected || (selling && time.Since(w.calibratedAt) > calibrateInterval) {
		if err := w.calibrate(ctx, e, expected); err != nil {
			return idle, err
		}
		w.calibratedRevision, w.calibratedAt = e.Revision, time.Now()
	}
	switch {
	case len(stored) > 0:
		w.lastOrders = time.Now()
		return 0, nil
	case time.Since(w.lastOrders) < time.Second:
		return busyLogInterval, nil
	}
	w.finished = !selling && len(page.damaged) == 0
	return idle, nil
}

// storeAll has MySQL decide the orders. It returns those that can leave the log, and the first
// failure among the others.
func (w *logWriter) storeAll(ctx context.Context, e *event.Event, orders []*order) (stored []storedOrder, failure error) {
	commands := make([]sale.Command, len(orders))
	for i, o := range orders {
		commands[i] = o.storeCommand(e)
	}
	for i, outcome := range w.purchases.DoAll(ctx, w.eventID, commands...) {
		if !decided(outcome.Err) && !w.hasDamagedID(ctx, orders[i], outcome.Err) {
			failure = cmp.Or(failure, outcome.Err)
			continue
		}
		tookStock := outcome.Err == nil && !outcome.Replayed && outcome.Reservation.Live()
		stored = append(stored, storedOrder{order: orders[i], tookStock: tookStock})
	}
	return stored, failure
}

// hasDamagedID reports whether an order failed because a damaged reservation has its id. Such an
// order would fail for ever, and hold up the log.
func (w *logWriter) hasDamagedID(ctx context.Context, o *order, err error) bool {
	if reason.Of(err) != reason.Internal {
		return false
	}
	_, err = w.store.Reservation(ctx, w.eventID, o.ID)
	return err == nil
}
