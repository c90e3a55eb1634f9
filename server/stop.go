package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Stop takes no more calls, answers those that it has accepted, and closes all that
// the server opened. If ctx ends first, the remaining calls fail with an unknown
// outcome. It may be called more than once.
func (s *Server) Stop(ctx context.Context) error {
	s.stopOnce.Do(func() {
		s.health.Shutdown()
		s.beginDrain()
		drainErr := s.drain(ctx)
		<-s.done
		var httpErr error
		if s.http != nil {
			httpErr = s.http.Close()
		}
		s.loops.Wait()
		s.stopErr = errors.Join(s.serveErr, drainErr, httpErr, s.close())
		s.log.Info("stopped")
	})
	return s.stopErr
}

// onClose notes how to close something that the server has opened.
func (s *Server) onClose(closeOne func() error) { s.closers = append(s.closers, closeOne) }

// close closes all that the server has opened, the newest first.
func (s *Server) close() error {
	var errs []error
	for _, closeOne := range slices.Backward(s.closers) {
		errs = append(errs, closeOne())
	}
	return errors.Join(errs...)
}

// drain lets the calls in flight finish, until ctx ends.
func (s *Server) drain(ctx context.Context) error {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		s.grpc.GracefulStop()
		s.httpCalls.Lock() // It is never unlocked, so later calls are refused.
	}()
	if s.awaitDrain(ctx, drained) {
		return nil
	}
	// The batches are failed first, so that their callers get an error before the connections
	// close.
	s.jobs.Stop()
	select {
	case <-drained:
	case <-time.After(time.Second):
		s.grpc.Stop()
	}
	return fmt.Errorf("calls were still running at the end of the stop: %w", ctx.Err())
}

// awaitDrain reports whether a graceful stop ended before ctx did. A stream whose reader has
// stalled can't be told that it has ended, and would hold up the stop. So once no other call has
// run for a while, the remaining connections are closed.
func (s *Server) awaitDrain(ctx context.Context, drained <-chan struct{}) bool {
	const interval, quietIntervals = 100 * time.Millisecond, 30
	for quiet := 0; ; {
		select {
		case <-drained:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(interval):
		}
		quiet++
		if s.finishing.Load() > 0 {
			quiet = 0
		} else if quiet == quietIntervals {
			s.grpc.Stop()
		}
	}
}

var errDraining = status.Error(codes.Unavailable, "this replica is stopping; call another")

// endOnDrain ends open-ended streams when a stop begins. A graceful stop would
// otherwise wait for them for ever.
func (s *Server) endOnDrain(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if methods[info.FullMethod].finite {
		s.finishing.Add(1)
		defer s.finishing.Add(-1)
		return handler(srv, stream)
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(s.draining, cancel)()
	wrapped := middleware.WrapServerStream(stream)
	wrapped.WrappedContext = ctx

	var err error
	if info.IsClientStream {
		// Reflection waits in Recv, which only the end of the call interrupts.
		result := make(chan error, 1)
		go func() { result <- handler(srv, wrapped) }()
		select {
		case err = <-result:
		case <-ctx.Done():
			err = ctx.Err()
		}
	} else {
		err = handler(srv, wrapped)
	}
	if err != nil && s.draining.Err() != nil {
		return errDraining
	}
	return err
}
