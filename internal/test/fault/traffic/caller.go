package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/wait"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	// shortTimeout runs out in a fault, and seldom otherwise.
	shortTimeout = time.Second
	lastTimeout  = time.Minute
	// patience bounds every wait. Only a failing run uses it up.
	patience = 3 * time.Minute
	// One first attempt in hastyEvery has a timeout so short that it gives up at about the time that it
	// commits.
	hastyEvery   = 15
	hastyTimeout = 60 * time.Millisecond
)

// A caller makes calls about one event, one at a time, and records them.
type caller struct {
	*sale
	rand *rand.Rand
	// retries leaves repeats to the client, until that gives up.
	retries bool
	// only, if it is set, is the client for every call.
	only *client.Client
}

// A sendFunc makes a call, and fills in its reply.
type sendFunc func(context.Context, *client.Client, *history.Call) error

// fork returns a caller that can work beside c.
func (c *caller) fork() *caller {
	return &caller{sale: c.sale, rand: rand.New(rand.NewPCG(c.rand.Uint64(), 0)), retries: c.oneIn(2)}
}

func (c *caller) oneIn(n int) bool { return c.rand.IntN(n) == 0 }

// upTo returns a number from 1 to n.
func (c *caller) upTo(n int64) int64 { return 1 + c.rand.Int64N(n) }

func (c *caller) within(most time.Duration) time.Duration {
	return time.Duration(c.upTo(most.Milliseconds())) * time.Millisecond
}

// do makes a request about an order, and leaves no attempt that could still take effect.
func (c *caller) do(ctx context.Context, r history.Request) history.Call {
	mayAbandon := r.Places() && c.oneIn(4)
	call, doubt := c.repeat(ctx, r, c.sendOrder, mayAbandon)
	if r.RPC == history.Submit && call.Accepted() {
		return c.settle(ctx, r)
	}
	if doubt && (call.Outcome == history.Unknown || call.Outcome.Passing()) {
		c.disarm(ctx, r)
	}
	return call
}

// must makes a request that has no reason to be refused.
func (c *caller) must(ctx context.Context, rpc history.RPC, send func(context.Context, *client.Client) error) {
	c.mustRequest(ctx, history.Request{RPC: rpc}, send)
}

// mustRequest is must for a request whose details the checker needs.
func (c *caller) mustRequest(ctx context.Context, r history.Request, send func(context.Context, *client.Client) error) {
	call, _ := c.repeat(ctx, r, func(ctx context.Context, via *client.Client, _ *history.Call) error { return send(ctx, via) }, false)
	if call.Outcome != history.OK {
		c.fail(fmt.Errorf("%s %s", &call, call.Error))
	}
}

// repeat makes a request until it is answered, the run fails or, with mayAbandon, an
// outcome is unknown. It returns the last call, and whether any outcome was unknown.
func (c *caller) repeat(ctx context.Context, r history.Request, send sendFunc, mayAbandon bool) (call history.Call, doubt bool) {
	began := time.Now()
	for n := 0; ; n++ {
		call = c.call(ctx, r, send, c.timeout(r, n))
		doubt = doubt || call.Outcome == history.Unknown
		if call.Outcome.Answered() || doubt && mayAbandon {
			return call, doubt
		}
		if time.Since(began) > patience {
			c.fail(fmt.Errorf("no answer within %s: %s: %s", patience, &call, call.Error))
		}
		if !wait.For(ctx, min(10*time.Millisecond<<min(n, 8), 250*time.Millisecond)) {
			return call, doubt
		}
	}
}

// timeout returns how long to wait for attempt n, from 0. It doubles with each, so that
// a slow machine still gets through.
func (c *caller) timeout(r history.Request, n int) time.Duration {
	switch {
	case c.retries:
		return lastTimeout
	case n > 0 || r.Order == "":
	case c.oneIn(hastyEvery * c.calm):
		return c.within(hastyTimeout)
	case c.oneIn(1 + c.calm/10):
		return shortTimeout
	}
	return min(4*shortTimeout<<min(n, 8), lastTimeout)
}

func (c *caller) call(ctx context.Context, r history.Request, send sendFunc, timeout time.Duration) history.Call {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	via := cmp.Or(c.only, c.once)
	if c.retries {
		via = c.retrying
	}
	call := history.Call{Request: r, Retries: c.retries}
	end := c.Meter.begin(&call)
	err := send(ctx, via, &call)
	classify(&call, err)
	end(err, timeout)
	c.record(call)
	return call
}

// classify takes the client at its word about what may have happened.
func classify(call *history.Call, err error) {
	e, _ := errors.AsType[*client.Error](err)
	switch {
	case err == nil:
		call.Outcome = history.OK
	case errors.Is(err, client.ErrOutcomeUnknown):
		call.Outcome, call.Error = history.Unknown, err.Error()
	case e != nil && e.Reservation != nil: // The client turns the replay of an order that holds no tickets into an error.
		call.Outcome, call.Reply, call.Replayed = history.OK, versionOf(e.Reservation), true
	case e == nil || saysNothing(e.Reason):
		call.Outcome, call.Error = history.NotDone, err.Error()
		if call.RPC == history.VoidOrders {
			call.Outcome = history.Unknown // A void may take two changes, and fail between them.
		}
	default:
		call.Outcome = history.Outcome(e.Reason.String())
	}
}

func saysNothing(reason pb.ErrorReason) bool {
	switch reason {
	case pb.ErrorReason_ERROR_REASON_UNSPECIFIED, pb.ErrorReason_OVERLOADED, pb.ErrorReason_DATABASE_UNAVAILABLE,
		pb.ErrorReason_INTERNAL, pb.ErrorReason_EVENT_NOT_FOUND: // a new event takes up to a second to reach every replica
		return true
	default:
		return false
	}
}
