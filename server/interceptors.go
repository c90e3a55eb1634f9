package server

import (
	"context"
	"log/slog"
	"runtime/debug"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"

	"github.com/stockshard/stockshard/internal/reason"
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
	unary = append(unary, s.admitUnary, recovery.UnaryServerInterceptor(onPanic))
	stream = append(stream, s.admitStream, s.endOnDrain, recovery.StreamServerInterceptor(onPanic))

	// Logging a line for each call costs more than the purchase itself, so it is done only at debug
	// level.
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
