package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/reason"
)

const (
	serviceHeader = "stockshard-service"
	userHeader    = "stockshard-user-bin"
	// gradeTrailer tells a caller how its call was treated. It is a trailer because gRPC
	// stops retrying a call once it has seen headers.
	gradeTrailer = "stockshard-admission"
)

// gradeTrailers are built once, since gRPC only reads them.
var gradeTrailers = func() map[admission.Grade]metadata.MD {
	trailers := make(map[admission.Grade]metadata.MD)
	for _, grade := range admission.Grades() {
		trailers[grade] = metadata.Pairs(gradeTrailer, string(grade))
	}
	return trailers
}()

func (s *Server) admitUnary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (resp any, err error) {
	if !isOurs(info.FullMethod) || methods[info.FullMethod].carriesCommands {
		return handler(ctx, req)
	}
	grade, err := s.admit(ctx, info.FullMethod, req, func(ctx context.Context) (err error) {
		resp, err = handler(ctx, req)
		return err
	})
	setTrailer(ctx, gradeTrailers[grade])
	return resp, err
}

// admit calls handle, unless admission refuses the call or command.
func (s *Server) admit(ctx context.Context, fullMethod string, req any, handle func(context.Context) error) (admission.Grade, error) {
	call := describeCall(ctx, fullMethod, req)
	call.Class = classFor(ctx, call.Class)
	grade, err := s.gate.Run(ctx, call, handle)
	if s.traces != nil {
		annotate(ctx, call.Event, grade, reason.Of(err))
	}
	return grade, err
}

func (s *Server) admitStream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	ctx := stream.Context()
	if err := s.gate.OpenStream(describeCall(ctx, info.FullMethod, nil)); err != nil {
		setTrailer(ctx, gradeTrailers[admission.Refused])
		return err
	}
	return handler(srv, stream)
}

// describeCall says what admission needs to know of a call. req is nil for a stream.
func describeCall(ctx context.Context, fullMethod string, req any) admission.Call {
	m := methods[fullMethod]
	call := admission.Call{Method: shortName(fullMethod), Class: m.class, RateLimited: m.rateLimited}
	if r, ok := req.(eventRequest); ok {
		call.Event = r.GetEventId()
	}
	if !call.RateLimited {
		return call
	}
	call.Service = authenticatedName(ctx)
	if call.Service == "" {
		call.Service = header(ctx, serviceHeader)
	}
	if r, ok := req.(interface{ GetUserId() string }); ok {
		call.User = r.GetUserId()
	}
	if call.User == "" {
		call.User = header(ctx, userHeader)
	}
	return call
}

func header(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}
