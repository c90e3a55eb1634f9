package server

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"

	"github.com/stockshard/stockshard/internal/reason"
)

// defaultPatience is how long a caller gets to send a request. The other waits for a caller are
// set in proportion to it.
const defaultPatience = 10 * time.Second

// A stallGuard ends the calls that wait too long for their own caller. It ends a call whose request
// doesn't come. It also ends a stream that isn't being read, but only when others are refused for lack of
// room.
type stallGuard struct {
	patience time.Duration
	streams  sync.Map // The keys are the open-ended streams, each a *guardedStream.
	sweeps   rate.Sometimes
}

func newStallGuard(patience time.Duration) *stallGuard {
	// Sweeps are spaced out, because each visits every stream, and many streams may be refused at once.
	return &stallGuard{patience: patience, sweeps: rate.Sometimes{Interval: patience / 10}}
}

// open starts the wait for a call's request. It is a [tap.ServerInHandle], because only a context that
// comes from such a handle can interrupt gRPC's own reads and writes.
func (g *stallGuard) open(ctx context.Context, _ *tap.Info) (context.Context, error) {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= g.patience {
		return ctx, nil // Most calls have a short deadline of their own, and need no second timer.
	}
	ctx, cancel := context.WithCancelCause(ctx)
	call := &guardedCall{Context: ctx, end: func() { cancel(errStalled) }}
	call.request = time.AfterFunc(g.patience, call.end)
	return call, nil
}

// unary runs once a unary call's request has come.
func (*stallGuard) unary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if call, ok := ctx.Value(guardedCallKey{}).(*guardedCall); ok {
		call.request.Stop()
	}
	return handler(ctx, req)
}

// stream runs before a stream's request is read.
func (g *stallGuard) stream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if call, ok := stream.Context().Value(guardedCallKey{}).(*guardedCall); ok {
		if info.IsClientStream {
			call.request.Stop() // A tool may keep a reflection stream open, and ask only when its user does.
		}
		guarded := &guardedStream{ServerStream: stream, call: call}
		if !methods[info.FullMethod].finite {
			g.streams.Store(guarded, nil)
			defer g.streams.Delete(guarded)
		}
		stream = guarded
	}
	err := handler(srv, stream)
	if reason.Of(err) == reason.Overloaded {
		g.sweeps.Do(g.endUnread)
	}
	return err
}

// endUnread ends the streams that have stalled in a send, to make room after another was refused. While
// there is room, such a stream is left alone: it holds no database connection, and its reader may only be
// slow.
func (g *stallGuard) endUnread() {
	for key := range g.streams.Range {
		stream := key.(*guardedStream)
		if since := stream.sendingSince.Load(); since != nil && time.Since(*since) > g.patience {
			stream.call.end()
		}
	}
}

type guardedStream struct {
	grpc.ServerStream

	call         *guardedCall
	sendingSince atomic.Pointer[time.Time] // nil between two messages
}

func (s *guardedStream) RecvMsg(m any) error {
	defer s.call.request.Stop()
	return s.ServerStream.RecvMsg(m)
}

func (s *guardedStream) SendMsg(m any) error {
	s.sendingSince.Store(new(time.Now()))
	defer s.sendingSince.Store(nil)
	return s.ServerStream.SendMsg(m)
}

var errStalled = errors.New("the caller has stalled")

// A guardedCall is the context of a call that a [stallGuard] may end.
type guardedCall struct {
	context.Context // It is a context itself.

	end     func()
	request *time.Timer
}

type guardedCallKey struct{}

func (c *guardedCall) Value(key any) any {
	if key == (guardedCallKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Err decides the status that gRPC sends. A stall must not be CANCELLED, because clients take that
// for their own doing, and don't call again.
func (c *guardedCall) Err() error {
	err := c.Context.Err()
	if err != nil && errors.Is(context.Cause(c.Context), errStalled) {
		return context.DeadlineExceeded
	}
	return err
}
