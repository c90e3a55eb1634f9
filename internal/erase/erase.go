// Package erase replaces the id of a user or a holder with a random one, wherever the service has stored it.
//
// It works through the events one by one, in small steps that are each safe to repeat. So an erasure that
// is interrupted is finished by asking for it again.
package erase

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/purchase"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	page = 1000 // of events, or of commands
	// maxRounds bounds the work on one event, in case its subject keeps placing orders.
	maxRounds = 5
)

// A Service is safe for concurrent use.
type Service struct {
	Store     *store.Store
	Catalog   *catalog.Catalog
	Purchases *purchase.Path
	Pace      store.Pacer
	// FromRedis erases a user from what Redis holds for an event. It is nil without Redis.
	FromRedis func(ctx context.Context, e *event.Event, user string) error
}

// Erase returns how many reservations it has changed. It goes on past an event that fails, and returns the first
// such failure at the end.
func (s *Service) Erase(ctx context.Context, subject sale.Subject, actor string) (orders int64, failure error) {
	job := &erasure{Service: s, Erasure: sale.Erasure{Subject: subject, Alias: "erased-" + rand.Text()}, actor: actor}
	for after := ""; ; {
		heads, err := s.Store.EventHeads(ctx, 0, after, page)
		if err != nil {
			return job.orders, err
		}
		for _, head := range heads {
			if err := job.fromEvent(ctx, head.EventID); reason.Of(err) != reason.EventNotFound {
				failure = cmp.Or(failure, err)
			}
			if ctx.Err() != nil {
				return job.orders, ctx.Err()
			}
			after = head.EventID
		}
		if len(heads) < page {
			return job.orders, cmp.Or(s.Store.EraseFromRateLimits(ctx, job.Erasure), failure)
		}
	}
}

// An erasure is one call of [Service.Erase].
type erasure struct {
	*Service
	sale.Erasure
	actor  string
	orders int64 // changed so far
}

func (x *erasure) fromEvent(ctx context.Context, eventID string) error {
	e, err := x.Store.Event(ctx, eventID)
	if err != nil {
		return err
	}
	if err := e.CheckLive(); err != nil {
		return err
	}
	var redisErr error // This is returned last, so that MySQL is still erased.
	if x.FromRedis != nil && x.Subject.Kind == sale.UserSubject {
		redisErr = x.FromRedis(ctx, e, x.Subject.ID)
	}
	before := x.orders
	if err := x.fromOrdersAndFeed(ctx, e); err != nil {
		return err
	}
	return cmp.Or(x.fromAllowances(ctx, e, x.orders-before), redisErr)
}

// fromOrdersAndFeed erases the reservations, and then their earlier changes. An order placed between the two
// steps would lose the id in the feed but keep it in its row. So both steps repeat until no more orders are found.
func (x *erasure) fromOrdersAndFeed(ctx context.Context, e *event.Event) error {
	for round := range maxRounds {
		before := x.orders
		ordersErr := x.fromOrders(ctx, e)
		if round > 0 && x.orders == before {
			return ordersErr
		}
		if err := cmp.Or(
			ordersErr, x.Store.EraseFromAmendments(ctx, e, x.Erasure, x.Pace), x.Store.EraseFromFeed(ctx, e.ID, x.Erasure, x.Pace),
		); err != nil {
			return err
		}
	}
	return reason.Errorf(reason.Overloaded,
		"new orders of this %s keep arriving in event %q; stop them, and repeat the call", x.Subject.Kind, e.ID)
}

func (x *erasure) fromOrders(ctx context.Context, e *event.Event) error {
	ids, failure := x.Store.OrdersOf(ctx, e, x.Subject, x.Pace)
	for some := range slices.Chunk(ids, page) {
		commands := make([]sale.Command, len(some))
		for i, id := range some {
			commands[i] = sale.Erase{Erasure: x.Erasure, ID: id}
		}
		for _, outcome := range x.Purchases.DoAll(ctx, e.ID, commands...) {
			failure = cmp.Or(failure, outcome.Err)
			if outcome.Reservation != nil {
				x.orders++
			}
		}
	}
	return failure
}

// fromAllowances drops the subject's allowances, whose counts have moved to the alias, and records the erasure.
func (x *erasure) fromAllowances(ctx context.Context, e *event.Event, orders int64) error {
	found, err := x.Store.HasAllowances(ctx, e.ID, x.Subject)
	if err != nil || !found && orders == 0 {
		return err
	}
	note := fmt.Sprintf("erased a %s from %d reservations", x.Subject.Kind, orders)
	if orders == 1 {
		note = strings.TrimSuffix(note, "s")
	}
	d, err := x.Store.DropAllowances(ctx, e.ID, []sale.Subject{x.Subject}, x.actor, note)
	if err == nil {
		x.Catalog.Publish(d)
	}
	return err
}
