package server

import (
	"context"
	"log/slog"
	"runtime/debug"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/reason"
)

func (s *Server) interceptors() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.InTapHandle(s.stalls.open),
		grpc.ChainUnaryInterceptor(s.unaryInterceptors()...), grpc.ChainStreamInterceptor(s.streamInterceptors()...),
	}
}

// unaryInterceptors returns the chain that every unary call passes, outermost first.
func (s *Server) unaryInterceptors() (chain []grpc.UnaryServerInterceptor) {
	if s.logsCalls() {
		chain = append(chain, logging.UnaryServerInterceptor(logging.LoggerFunc(s.logCall), logging.WithLogOnEvents(logging.FinishCall)))
	}
	chain = append(chain, s.stalls.unary, s.reportUnary, limitSize)
	if s.guard.Authenticates() {
		chain = append(chain, auth.UnaryServerInterceptor(s.authorize))
	}
	return append(chain, s.admitUnary, recovery.UnaryServerInterceptor(recovery.WithRecoveryHandlerContext(s.recovered)))
}

// streamInterceptors does the same for streams.
func (s *Server) streamInterceptors() (chain []grpc.StreamServerInterceptor) {
	if s.logsCalls() {
		chain = append(chain, logging.StreamServerInterceptor(logging.LoggerFunc(s.logCall), logging.WithLogOnEvents(logging.FinishCall)))
	}
	chain = append(chain, s.reportStream, s.stalls.stream, uncompressedHealth)
	if s.guard.Authenticates() {
		chain = append(chain, s.authorizeStream)
	}
	return append(chain, s.admitStream, s.endOnDrain, recovery.StreamServerInterceptor(recovery.WithRecoveryHandlerContext(s.recovered)))
}

// logsCalls is true only at debug level, because a line for each call costs more than the purchase itself.
func (s *Server) logsCalls() bool { return s.log.Enabled(context.Background(), slog.LevelDebug) }

func (s *Server) logCall(ctx context.Context, _ logging.Level, msg string, fields ...any) {
	s.log.DebugContext(ctx, msg, fields...)
}

// limitSize refuses a large request as gRPC would, which has only one limit for all methods.
func limitSize(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if size := proto.Size(req.(proto.Message)); size > maxRequestBytes && !methods[info.FullMethod].large {
		return nil, status.Errorf(codes.ResourceExhausted, "the request is larger than max (%d vs. %d bytes)", size, maxRequestBytes)
	}
	return handler(ctx, req)
}

// uncompressedHealth keeps gRPC from answering a compressed health watch in kind. Clients built on
// gRPC's C core compress that request but can't read such a reply, and then call no replica at all.
func uncompressedHealth(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if info.FullMethod == grpc_health_v1.Health_Watch_FullMethodName {
		if err := grpc.SetSendCompressor(stream.Context(), encoding.Identity); err != nil {
			return err
		}
	}
	return handler(srv, stream)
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
	if err == nil && methods[fullMethod].carriesCommands {
		return nil
	}
	f := s.count(ctx, fullMethod, err)
	if f.wait > 0 {
		setTrailer(ctx, metadata.MD{pushbackTrailer: pushback(ctx, f.wait)})
	}
	return f.status.Err()
}

// count adds a call or a command to the metrics, and returns err as callers see it. If err is nil, the
// result has a nil status.
func (s *Server) count(ctx context.Context, fullMethod string, err error) failure {
	f := failure{outcome: outcomeOK}
	if err != nil {
		f = s.toFailure(ctx, fullMethod, err)
	}
	if isOurs(fullMethod) {
		s.metrics.Calls.WithLabelValues(shortName(fullMethod), string(f.outcome)).Inc()
	}
	return f
}

// recovered logs a panic, and returns the error for the caller. The default handler would send the stack to the caller.
func (s *Server) recovered(ctx context.Context, p any) error {
	s.log.ErrorContext(ctx, "panic", "value", p, "stack", string(debug.Stack()))
	return reason.ErrInternal
}
