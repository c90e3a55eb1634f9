// Package rehearse plays launch day against a deployment, on a scratch copy of an event.
package rehearse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/derive"
	"github.com/stockshard/stockshard/internal/wait"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	// lookInterval is short, because a sale may be over in a second.
	lookInterval = 200 * time.Millisecond
	// expiryPatience bounds the wait for abandoned holds to expire.
	expiryPatience  = 15 * time.Second
	cleanUpPatience = 5 * time.Minute
)

// A Plan sizes the crowd, and bounds the rehearsal.
type Plan struct {
	Buyers         int // who order at once
	AbandonPercent int
	Orders         int64
	Duration       time.Duration
	// Progress is called several times a second.
	Progress func(Counts)
}

// A Result says how a rehearsal went.
type Result struct {
	Counts

	SoldOut bool
	// These are for the first rush, before abandoned stock is sold again. The latencies are those of holds that were granted.
	Took        time.Duration
	Holds       int
	Median, P99 time.Duration
	// Stock is the last reading of each ticket and pool while over a tenth was left. Later ones would skew the advice.
	Stock []*stockshardv1.Stock
	Audit *stockshardv1.AuditResponse
}

// Run creates an event that [Scratch] has made, sells it out, audits it and deletes it. It deletes it even if ctx ends.
func Run(ctx context.Context, api *client.Client, e *stockshardv1.Event, plan Plan) (_ *Result, err error) {
	_, err = api.Admin().ApplyEvent(ctx, &stockshardv1.ApplyEventRequest{Event: e})
	if err != nil && !errors.Is(err, client.ErrOutcomeUnknown) {
		return nil, err
	}
	defer func() { err = errors.Join(err, cleanUp(context.WithoutCancel(ctx), api, e.GetEventId())) }()
	if err != nil {
		return nil, err
	}

	c := &crowd{Plan: plan, api: api, event: e, deadline: time.Now().Add(plan.Duration)}
	result, err := c.firstRush(ctx)
	if err == nil && result.SoldOut {
		if err = c.awaitExpiry(ctx); err == nil {
			result.SoldOut, err = c.rush(ctx, 0)
		}
	}
	if err != nil {
		return nil, err
	}
	result.Counts = c.soFar()
	if result.Audit, err = api.Admin().Audit(ctx, &stockshardv1.AuditRequest{EventId: e.GetEventId()}); err != nil {
		return nil, err
	}
	return result, nil
}

// firstRush measures a rush in which some holds are abandoned.
func (c *crowd) firstRush(ctx context.Context) (r *Result, err error) {
	r = new(Result)
	watching, stop := context.WithCancel(ctx)
	defer stop()
	stock := make(chan []*stockshardv1.Stock, 1)
	go func() { stock <- c.watch(watching) }()

	start := time.Now()
	r.SoldOut, err = c.rush(ctx, c.AbandonPercent)
	r.Took, r.Holds = time.Since(start), len(c.latencies)
	stop()
	r.Stock = <-stock
	if slices.Sort(c.latencies); r.Holds > 0 {
		r.Median, r.P99 = c.latencies[r.Holds/2], c.latencies[r.Holds*99/100]
	}
	return r, err
}

// watch reports progress until ctx ends, and returns [Result.Stock].
func (c *crowd) watch(ctx context.Context) (last []*stockshardv1.Stock) {
	var first []int64
	for ok := true; ok; ok = wait.For(ctx, lookInterval) {
		c.Progress(c.soFar())
		// A look that fails under the load is made up for by the next.
		response, _ := c.api.Admin().GetEvent(ctx, &stockshardv1.GetEventRequest{EventId: c.event.GetEventId()})
		for i, stock := range response.GetStock() {
			if i == len(last) {
				first, last = append(first, derive.Remaining(stock)), append(last, stock)
			} else if derive.Remaining(stock) > first[i]/10 {
				last[i] = stock
			}
		}
	}
	return last
}

// awaitExpiry waits until nothing is held. It gives up quietly, because an order that was shed may have a long hold.
func (c *crowd) awaitExpiry(ctx context.Context) error {
	for start := time.Now(); time.Since(start) < expiryPatience && wait.For(ctx, lookInterval); {
		totals, err := c.api.Admin().GetTotals(ctx, &stockshardv1.GetTotalsRequest{EventId: c.event.GetEventId()})
		if err != nil || !slices.ContainsFunc(totals.GetTickets(), func(t *stockshardv1.TicketTotals) bool { return t.GetHeld() > 0 }) {
			return err
		}
	}
	return ctx.Err()
}

func cleanUp(ctx context.Context, api *client.Client, eventID string) error {
	ctx, cancel := context.WithTimeout(ctx, cleanUpPatience)
	defer cancel()
	_, err := api.Admin().SetPaused(ctx, &stockshardv1.SetPausedRequest{EventId: eventID, Paused: true})
	if err == nil {
		_, err = api.Admin().DeleteEvent(ctx, &stockshardv1.DeleteEventRequest{EventId: eventID})
	}
	if err == nil || errors.Is(err, client.ErrEventNotFound) {
		return nil
	}
	return fmt.Errorf("the scratch event %s is left, so pause and delete it: %w", eventID, err)
}

// HoldsPerSecond is the rate of the first rush.
func (r *Result) HoldsPerSecond() float64 { return float64(r.Holds) / r.Took.Seconds() }

// Check says what is wrong with the result, if anything is.
func (r *Result) Check() error {
	var sold int64
	for _, t := range r.Audit.GetTickets() {
		sold += t.GetSold()
	}
	switch {
	case !r.Audit.GetOk():
		return errors.New("the scratch event failed its audit")
	case sold < r.Tickets, sold > r.Tickets && r.Unknown == 0:
		return fmt.Errorf("the crowd paid for %d tickets, but the service has sold %d", r.Tickets, sold)
	}
	return nil
}
