package server

import (
	"context"
	"log/slog"
	"runtime/debug"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/reason"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// interceptors returns the chain that every call passes, outermost first.
func (s *Server) interceptors() []grpc.ServerOption {
	// The default handler would send the stack to the caller.
	onPanic := recovery.WithRecoveryHandlerContext(func(ctx context.Context, p any) error {
		s.log.ErrorContext(ctx, "panic", "value", p, "stack", string(debug.Stack()))
		return reason.ErrInternal
	})
	unary := []grpc.UnaryServerInterceptor{s.reportUnary}
	stream := []grpc.StreamServerInterceptor{s.reportStream}
	if s.guard.Authenticates() {
		unary, stream = append(unary, auth.UnaryServerInterceptor(s.authorize)), append(stream, s.authorizeStream)
	}
	unary = append(unary, s.limitUnary, s.admitUnary, recovery.UnaryServerInterceptor(onPanic))
	stream = append(stream, s.limitStream, s.endOnDrain, recovery.StreamServerInterceptor(onPanic))

	// A line per call costs more than the purchase itself, so it is for debugging.
	if s.log.Enabled(context.Background(), slog.LevelDebug) {
		logger := logging.LoggerFunc(func(ctx context.Context, _ logging.Level, msg string, fields ...any) {
			s.log.DebugContext(ctx, msg, fields...)
		})
		onFinish := logging.WithLogOnEvents(logging.FinishCall)
		unary = append([]grpc.UnaryServerInterceptor{logging.UnaryServerInterceptor(logger, onFinish)}, unary...)
		stream = append([]grpc.StreamServerInterceptor{logging.StreamServerInterceptor(logger, onFinish)}, stream...)
	}
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(unary...), grpc.ChainStreamInterceptor(stream...)}
}

func (s *Server) reportUnary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	s.finishing.Add(1)
	defer s.finishing.Add(-1)
	resp, err := handler(ctx, req)
	return resp, s.report(ctx, info.FullMethod, err)
}

func (s *Server) reportStream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return s.report(stream.Context(), info.FullMethod, handler(srv, stream))
}

// report counts a call's outcome, and returns its error as a status.
func (s *Server) report(ctx context.Context, fullMethod string, err error) error {
	outcome, err := s.toStatus(ctx, fullMethod, err)
	if isOurs(fullMethod) {
		s.metrics.Calls.WithLabelValues(shortName(fullMethod), string(outcome)).Inc()
	}
	return err
}

var errDraining = status.Error(codes.Unavailable, "this replica is stopping; call another")

// endOnDrain ends open-ended streams when a stop begins. A graceful stop would
// otherwise wait for them for ever.
func (s *Server) endOnDrain(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if info.FullMethod == pb.AdminService_ExportReservations_FullMethodName {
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
