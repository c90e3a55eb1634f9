package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/wait"
)

const (
	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 2 * time.Second

	// A rate limit may ask for an hour's wait. A caller with no deadline should get the error
	// instead of sleeping that long.
	maxWaitWithoutDeadline = 10 * time.Second

	// An attempt with a shorter timeout would mostly abandon answers that were about to come.
	minAttemptTimeout = 500 * time.Millisecond
)

// A policy says what a lost answer means for one kind of call.
type policy struct {
	// writes is set if an attempt whose answer was lost may have changed something.
	writes bool
	// settledBy lists the refusals which prove that a lost attempt can never take effect. Any other
	// refusal describes only the attempt that received it.
	settledBy []error
	// slow exempts the call from the attempt timeout, since its work grows with
	// the event. Keepalive still finds a frozen replica.
	slow bool
}

// read is the policy of calls that change nothing.
var read = policy{}

// call makes a unary call under p.
func call[Request proto.Message, Response any](
	ctx context.Context, c *Client, p policy, send rpc[Request, Response], request Request,
) (*Response, error) {
	var response *Response
	err := c.retry(ctx, p, request, func(ctx context.Context, trailer *metadata.MD) (err error) {
		response, err = send(ctx, request, grpc.Trailer(trailer))
		return err
	})
	return response, err
}

// An attemptFunc makes one attempt. If that fails, it stores the response's trailer in trailer.
type attemptFunc func(ctx context.Context, trailer *metadata.MD) error

// retry makes attempts until one succeeds, or until another attempt can't help.
func (c *Client) retry(ctx context.Context, p policy, request proto.Message, attempt attemptFunc) error {
	if err := checkUTF8(request.ProtoReflect()); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return contextError(ctx)
	}
	ctx, route := withRoute(ctx)

	var last, lost *Error // lost is the latest attempt that may have written
	for n := 1; ; n++ {
		route.sent, route.retried = false, n > 1
		last = c.try(ctx, p, attempt)
		if last == nil {
			return nil
		}
		switch {
		case !route.sent && last.transient():
			c.markNoServer(last)
		case route.sent && p.writes && last.inconclusive():
			lost = last
		}

		// The jittered backoff is added to the wait that the server asked for, so that a retry is
		// never early.
		pause := last.RetryAfter + backoffAfter(n)
		if n >= c.maxAttempts || !last.transient() || !hasTime(ctx, pause) {
			return p.verdict(last, lost)
		}
		if !wait.For(ctx, pause) {
			return p.verdict(contextError(ctx), lost)
		}
	}
}

func (c *Client) markNoServer(e *Error) {
	e.finding = ErrNoServer
	e.Message = fmt.Sprintf("no replica at %s is reachable and healthy: %s", c.addrs, e.Message)
}

// attemptLimit returns how long the next attempt may wait for its answer.
func (c *Client) attemptLimit(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok && c.maxAttempts > 1 {
		return min(c.attemptTimeout, max(time.Until(deadline)/2, minAttemptTimeout))
	}
	return c.attemptTimeout
}

func (c *Client) try(ctx context.Context, p policy, attempt attemptFunc) *Error {
	if !p.slow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.attemptLimit(ctx))
		defer cancel()
	}
	var trailer metadata.MD
	if err := attempt(ctx, &trailer); err != nil {
		return decodeError(err, trailer)
	}
	return nil
}

// verdict returns the error of a call whose final attempt failed with last. lost is the latest
// attempt that may have written, if any.
//
// The client never settles a lost attempt by cancelling the order. Another process may have
// repeated the call and got the hold, and its buyer may be paying for it.
func (p policy) verdict(last, lost *Error) *Error {
	if lost == nil || p.settles(last) {
		return last
	}
	unknown := *lost
	if last.inconclusive() {
		unknown = *last
	}
	unknown.finding = ErrOutcomeUnknown
	unknown.RetryAfter = last.RetryAfter
	unknown.Message = fmt.Sprintf("an attempt may still commit (%v)", lost)
	if last != lost {
		unknown.Message += fmt.Sprintf(", whatever the last one met (%v)", last)
	}
	return &unknown
}

func (p policy) settles(err error) bool {
	if e, ok := errors.AsType[*Error](err); ok && e.mayChange() {
		return false
	}
	return slices.ContainsFunc(p.settledBy, func(refusal error) bool { return errors.Is(err, refusal) })
}

// mayChange reports whether a later amendment or edit could undo a refusal. That is so if it depends on how many of a
// ticket the order has, or on the ticket's settings.
func (e *Error) mayChange() bool {
	return e.Metadata["returnable"] != "" || e.Field != "" && e.Metadata["ticket_id"] != ""
}

// transient reports whether another attempt could have a different result.
func (e *Error) transient() bool {
	switch e.status.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Internal, codes.Unknown:
		return !e.noRetry
	case codes.ResourceExhausted:
		// gRPC uses this code too, for a message that is too large.
		return !e.noRetry && (e.RetryAfter > 0 || e.Is(ErrOverloaded) || e.Is(ErrRateLimited) || e.Is(ErrQueueFull))
	default:
		return false
	}
}

// inconclusive reports whether the error leaves it unknown what the attempt did.
func (e *Error) inconclusive() bool {
	switch e.status.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Internal, codes.Unknown, codes.Canceled, codes.DataLoss:
		return true
	default:
		return false
	}
}

func contextError(ctx context.Context) *Error {
	return decodeError(status.FromContextError(ctx.Err()).Err(), nil)
}

// backoffAfter returns the pause after attempt n, counted from 1.
func backoffAfter(n int) time.Duration {
	ceiling := min(firstBackoff<<min(n-1, 16), maxBackoff)
	return ceiling/2 + rand.N(ceiling/2)
}

func hasTime(ctx context.Context, d time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline) > d
	}
	return d <= maxWaitWithoutDeadline
}
