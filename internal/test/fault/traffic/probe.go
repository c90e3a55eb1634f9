package traffic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/wait"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const probeInterval = 100 * time.Millisecond

// probed is the shape of the probe's event, which never runs out of shirts.
var probed = shape{stock: 200_000, calm: 100, hot: true, noEventLimit: true, releaseWithin: 30 * time.Second, carryOver: true}

// A Probe sends orders to each replica separately, to see what a fault has done to it. Its event lasts the
// whole run, and is checked like any other. Its methods must be called one at a time.
type Probe struct {
	operator *operator
	placed   atomic.Int64
	settling sync.WaitGroup
	// background settles an order under the run's context, which outlasts that of a fault.
	background func(settle func(context.Context))
}

// serveProbe lends the event to Disturb, and then stops the traffic.
func (o *operator) serveProbe(ctx context.Context) {
	defer close(o.stop)
	p := &Probe{operator: o}
	p.background = func(settle func(context.Context)) { p.settling.Go(func() { settle(ctx) }) }
	if err := o.Disturb(ctx, p); err != nil {
		o.abort(err)
	}
	p.AwaitSettled()
}

// AwaitSales returns once each replica has acknowledged a new order, and says how long after a
// promotion that was.
func (p *Probe) AwaitSales(ctx context.Context, promoted time.Time) (time.Duration, error) {
	p.operator.Meter.notePromotion(promoted)
	err := p.onEachReplica(func(c *caller) error { return p.awaitSale(ctx, c) })
	return time.Since(promoted), err
}

// awaitSale keeps placing orders until one is acknowledged. They overlap, so that neither an order
// that hangs nor a timeout that is too short for a slow machine can hide a recovery.
func (p *Probe) awaitSale(ctx context.Context, c *caller) error {
	var orders sync.WaitGroup
	trying, stop := context.WithCancel(ctx)
	defer stop()
	for more := true; more; more = wait.For(trying, probeInterval) {
		order, settler := p.newOrder(history.Reserve), c.fork()
		orders.Go(func() {
			switch c.call(trying, order, c.sendOrder, lastTimeout).Outcome {
			case history.OK:
				stop()
			case history.Unknown:
				p.background(func(ctx context.Context) { settler.do(ctx, order) })
			default:
			}
		})
	}
	orders.Wait()
	if ctx.Err() != nil {
		return fmt.Errorf("wait for a replica to sell: %w", context.Cause(ctx))
	}
	return nil
}

// Submit sends one hot order to each replica. It counts those that Redis accepted and those that
// MySQL queued, and settles them all in the background.
func (p *Probe) Submit(ctx context.Context) (accepted, queued int64, err error) {
	var inRedis, inMySQL atomic.Int64
	err = p.onEachReplica(func(c *caller) error {
		order := p.newOrder(history.Submit)
		call := c.call(ctx, order, c.sendOrder, 2*shortTimeout)
		settler := c.fork() // which may use any replica
		switch {
		case call.Accepted():
			inRedis.Add(1)
			p.background(func(ctx context.Context) { settler.settle(ctx, order) })
		case call.Outcome == history.OK:
			inMySQL.Add(1)
		default:
			p.background(func(ctx context.Context) { settler.do(ctx, order) })
		}
		return nil
	})
	return inRedis.Load(), inMySQL.Load(), err
}

// AwaitSettled returns once none of the probe's orders is in doubt.
func (p *Probe) AwaitSettled() { p.settling.Wait() }

// MarkHot applies the event's hot marks again, in case a breaker has turned them off.
func (p *Probe) MarkHot(ctx context.Context) { p.operator.apply(ctx, p.operator.settings) }

// HasShare reports whether any of the event's stock is set aside for Redis.
func (p *Probe) HasShare(ctx context.Context) (open bool) {
	p.operator.must(ctx, history.GetEvent, func(ctx context.Context, via *client.Client) error {
		response, err := via.Admin().GetEvent(ctx, &pb.GetEventRequest{EventId: p.operator.id})
		open = slices.ContainsFunc(response.GetStock(), func(s *pb.Stock) bool { return s.GetHotShare() != nil })
		return err
	})
	return open
}

func (p *Probe) newOrder(rpc history.RPC) history.Request {
	id := fmt.Sprint("o", p.placed.Add(1))
	return history.Request{RPC: rpc, Order: id, User: "buyer-" + id, Items: history.Basket{history.Shirt: 1}, Confirm: true}
}

// onEachReplica calls f concurrently, with callers that each know one replica. Their connections
// are new, so that none is still backing off from an earlier fault.
func (p *Probe) onEachReplica(f func(*caller) error) error {
	var wg sync.WaitGroup
	errs := make([]error, len(p.operator.Addrs))
	for i, addr := range p.operator.Addrs {
		c := p.operator.fork()
		wg.Go(func() {
			only, err := client.New(client.Config{Addrs: []string{addr}, MaxAttempts: 1, AttemptTimeout: lastTimeout})
			if err != nil {
				errs[i] = err
				return
			}
			defer only.Close()
			c.only, c.retries = only, false
			errs[i] = f(c)
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
