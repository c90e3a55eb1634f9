package rehearse

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	// abandonedTTL is short, so that the stock of abandoned holds comes back within the rehearsal.
	abandonedTTL = time.Second
	// patience bounds one buyer's calls.
	patience = 15 * time.Second
)

// Counts say what has become of the crowd's orders.
type Counts struct {
	Paid      int64 `json:"paid"`
	Abandoned int64 `json:"abandoned"`
	// Refused orders met a limit, or no stock. Shed ones were turned away for load or by a rate limit.
	Refused int64 `json:"refused"`
	Shed    int64 `json:"shed"`
	Unknown int64 `json:"unknown"`
	Tickets int64 `json:"tickets"` // in the paid orders
}

// A crowd places orders, each as a new user.
type crowd struct {
	Plan

	api      *client.Client
	event    *stockshardv1.Event
	deadline time.Time
	begun    atomic.Int64

	mu        sync.Mutex
	counts    Counts
	latencies []time.Duration // of the holds that were granted
}

// rush places orders until every ticket is sold out or the plan's limits are reached. It reports whether it sold out.
func (c *crowd) rush(ctx context.Context, abandonPercent int) (soldOut bool, _ error) {
	shelf := newShelf(c.event)
	buyers, ctx := errgroup.WithContext(ctx)
	for range c.Buyers {
		buyers.Go(func() error {
			for ctx.Err() == nil && time.Now().Before(c.deadline) {
				n := c.begun.Add(1)
				id := fmt.Sprint("rehearsal-", n)
				item := shelf.pick(id)
				if item == nil || n > c.Orders {
					c.begun.Add(-1)
					return nil
				}
				if err := c.note(c.order(ctx, id, item, rand.IntN(100) < abandonPercent), shelf, item); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	err := buyers.Wait()
	return shelf.empty(), err
}

// order holds an item, and then pays for it or walks away.
func (c *crowd) order(ctx context.Context, id string, item *stockshardv1.Item, abandon bool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request := &stockshardv1.ReserveRequest{EventId: c.event.GetEventId(), ReservationId: id, UserId: id, Items: []*stockshardv1.Item{item}}
	if abandon {
		request.HoldTtl = durationpb.New(abandonedTTL)
	}
	start := time.Now()
	if _, err := c.api.Reserve(ctx, request); err != nil {
		return err
	}
	took := time.Since(start)
	c.update(func() { c.latencies = append(c.latencies, took) })
	if abandon {
		c.update(func() { c.counts.Abandoned++ })
		return nil
	}
	if _, err := c.api.Confirm(ctx, &stockshardv1.ConfirmRequest{EventId: c.event.GetEventId(), ReservationId: id}); err != nil {
		return err
	}
	c.update(func() { c.counts.Paid, c.counts.Tickets = c.counts.Paid+1, c.counts.Tickets+item.GetQuantity() })
	return nil
}

var (
	refusals = []error{client.ErrSoldOut, client.ErrNoAdjacentSeats, client.ErrUserLimit, client.ErrOrderLimit}
	// A hold that expires before it is paid for has waited behind the load.
	overloads = []error{client.ErrOverloaded, client.ErrRateLimited, client.ErrHoldExpired, context.DeadlineExceeded}
)

// note counts an order's error if launch day could bring it, and otherwise returns it.
func (c *crowd) note(err error, shelf *shelf, item *stockshardv1.Item) error {
	is := func(target error) bool { return errors.Is(err, target) }
	switch {
	case is(client.ErrOutcomeUnknown):
		c.update(func() { c.counts.Unknown++ })
	case slices.ContainsFunc(refusals, is):
		shelf.refused(item)
		c.update(func() { c.counts.Refused++ })
	case slices.ContainsFunc(overloads, is):
		c.update(func() { c.counts.Shed++ })
	default:
		return err
	}
	return nil
}

func (c *crowd) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *crowd) soFar() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}
