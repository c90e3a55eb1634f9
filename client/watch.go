package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/wait"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// WatchReservation yields a reservation's state, and then each later version that it sees. It
// repeats a version only to report a new place in the queue. The sequence ends after CANCELLED,
// REJECTED or RETURNED, or with an error, such as that of ctx.
//
// It reconnects by itself, to any replica. Once it has reached a replica, it waits out an outage of
// any length. Versions that were replaced while it was disconnected are skipped.
//
// If the database loses a state that has been yielded, as in a restore, the sequence ends with
// [ErrCursorExpired] or [ErrReservationNotFound]. Watch again, and believe the new state.
func (c *Client) WatchReservation(
	ctx context.Context, request *stockshardv1.WatchReservationRequest,
) iter.Seq2[*stockshardv1.WatchReservationResponse, error] {
	return c.watchReservation(ctx, request, false)
}

func (c *Client) watchReservation(
	ctx context.Context, request *stockshardv1.WatchReservationRequest, reached bool,
) iter.Seq2[*stockshardv1.WatchReservationResponse, error] {
	return func(yield func(*stockshardv1.WatchReservationResponse, error) bool) {
		var last *stockshardv1.WatchReservationResponse
		s := subscription[*stockshardv1.WatchReservationRequest, stockshardv1.WatchReservationResponse]{
			client: c, rpc: c.stock.WatchReservation, request: request, answersAtOnce: true, reached: reached,
			advance: func(update *stockshardv1.WatchReservationResponse) bool { return isNews(update, last) },
		}
		for update, err := range s.all(ctx) {
			if err == nil && wasLost(last.GetReservation(), update.GetReservation()) {
				update, err = nil, stateLost(request)
			}
			last = proto.CloneOf(update) // The caller may change what it is given.
			if final := isFinal(update.GetReservation()); !yield(update, err) || final || err != nil {
				return
			}
		}
	}
}

// isNews reports whether an update says anything that the last one, which may be nil, did not.
func isNews(update, last *stockshardv1.WatchReservationResponse) bool {
	now, before := update.GetReservation(), last.GetReservation()
	return last == nil || now.GetVersion() > before.GetVersion() || wasLost(before, now) ||
		now.GetVersion() == before.GetVersion() && update.GetPlaceInLine() != last.GetPlaceInLine()
}

// wasLost reports whether a stored state contradicts an earlier one, which a database that has
// lost changes can cause. Version 0 is an order as Redis has it, which may come late.
func wasLost(before, now *stockshardv1.Reservation) bool {
	if now.GetVersion() == 0 || now.GetVersion() > before.GetVersion() {
		return false
	}
	return now.GetVersion() < before.GetVersion() || !proto.Equal(now.GetUpdateTime(), before.GetUpdateTime())
}

func stateLost(request *stockshardv1.WatchReservationRequest) *Error {
	return refusal(codes.FailedPrecondition, stockshardv1.ErrorReason_CURSOR_EXPIRED, fmt.Sprintf(
		"the database has lost a state of reservation %q that was already reported; watch it again", request.GetReservationId()))
}

func isFinal(r *stockshardv1.Reservation) bool {
	switch r.GetState() {
	case stockshardv1.ReservationState_RESERVATION_STATE_CANCELLED,
		stockshardv1.ReservationState_RESERVATION_STATE_REJECTED,
		stockshardv1.ReservationState_RESERVATION_STATE_RETURNED:
		return true
	default:
		return false
	}
}

// WatchChanges yields every change to an event's reservations after the request's cursor, at least
// once. The changes of each reservation come in order. Store a change's cursor together with what
// you did about it. The sequence ends only with an error, such as that of ctx, or
// [ErrCursorExpired].
//
// It reconnects by itself, to any replica, and goes on after the last change that it
// yielded. Once it has reached a replica, it waits out an outage of any length.
func (c *Client) WatchChanges(
	ctx context.Context, request *stockshardv1.WatchChangesRequest,
) iter.Seq2[*stockshardv1.WatchChangesResponse, error] {
	return func(yield func(*stockshardv1.WatchChangesResponse, error) bool) {
		resume := new(stockshardv1.WatchChangesRequest)
		proto.Merge(resume, request)
		s := subscription[*stockshardv1.WatchChangesRequest, stockshardv1.WatchChangesResponse]{
			client: c, rpc: c.stock.WatchChanges, request: resume,
			advance: func(change *stockshardv1.WatchChangesResponse) bool {
				resume.Cursor = change.GetCursor()
				return true
			},
		}
		s.all(ctx)(yield)
	}
}

// A subscription is a stream that is opened again whenever it breaks.
type subscription[Request proto.Message, Response any] struct {
	client  *Client
	rpc     func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Response], error)
	request Request
	// advance records a message, and reports whether the caller has yet to see it.
	advance func(*Response) bool
	// answersAtOnce applies the attempt timeout to a stream's first message. At all other times, it
	// is keepalive that detects a frozen replica.
	answersAtOnce bool
	// reached is set once a replica has been found. Until then an outage may be a
	// wrong address, so it is not waited out.
	reached bool
}

var (
	errSilent = status.Error(codes.DeadlineExceeded, "the stream's first message did not come in time")
	errEnded  = status.Error(codes.Unknown, "the stream ended early, with no error")
)

// all yields the new messages of one stream after another.
func (s *subscription[Request, Response]) all(ctx context.Context) iter.Seq2[*Response, error] {
	return func(yield func(*Response, error) bool) {
		if err := checkUTF8(s.request.ProtoReflect()); err != nil {
			yield(nil, err)
			return
		}
		ctx, route := withRoute(ctx)

		// Both counts start again after a stream that worked. Any break lengthens the backoff, but
		// only faults use up attempts.
		var breaks, faults int
		for {
			opened := time.Now()
			route.sent = false
			last := s.follow(ctx, func(message *Response) bool {
				breaks, faults = 0, 0
				return yield(message, nil)
			})
			if last == nil {
				return
			}
			if route.sent && time.Since(opened) > s.client.attemptTimeout {
				breaks, faults = 0, 0 // The stream worked, but had nothing to send.
			}
			s.reached, route.retried = s.reached || route.sent, true
			breaks++
			if !s.reached || !last.outage() || s.client.maxAttempts == 1 {
				faults++
			}

			if !last.transient() || faults >= s.client.maxAttempts {
				if !route.sent && last.transient() {
					s.client.markNoServer(last)
				}
				yield(nil, last)
				return
			}
			if !wait.For(ctx, last.RetryAfter+backoffAfter(breaks)) {
				yield(nil, contextError(ctx))
				return
			}
		}
	}
}

// follow opens one stream and passes its new messages to emit. It returns the error that broke the
// stream, or nil if emit wanted no more.
func (s *subscription[Request, Response]) follow(ctx context.Context, emit func(*Response) bool) *Error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	answered := func() bool { return false }
	if s.answersAtOnce {
		answered = time.AfterFunc(s.client.attemptLimit(ctx), func() { cancel(errSilent) }).Stop
		defer answered()
	}
	explain := func(err error) error {
		switch {
		case errors.Is(err, io.EOF):
			return errEnded
		case errors.Is(context.Cause(ctx), errSilent):
			return errSilent
		default:
			return err
		}
	}

	stream, err := s.rpc(ctx, s.request)
	if err != nil {
		return decodeError(explain(err), nil)
	}
	for {
		message, err := stream.Recv()
		if err != nil {
			return decodeError(explain(err), stream.Trailer())
		}
		answered()
		if s.advance(message) && !emit(message) {
			return nil
		}
	}
}

// outage reports whether the error says only that the service is unreachable or busy.
func (e *Error) outage() bool {
	code := e.status.Code()
	return code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.ResourceExhausted
}
