package server

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/reason"
)

// gradeTrailer tells a caller how its call was treated. It is a trailer because gRPC
// stops retrying a call once it has seen headers.
const gradeTrailer = "stockshard-admission"

// A grade is how a call was treated.
type grade string

const (
	served  grade = "served"
	queued  grade = "queued"  // it took longer than queuedAfter
	stale   grade = "stale"   // availability came from an older cache
	refused grade = "refused" // it did nothing, and was told how long to wait

	queuedAfter = 50 * time.Millisecond
)

// gradeTrailers are built once: gRPC only reads them.
var gradeTrailers = map[grade]metadata.MD{
	served:  metadata.Pairs(gradeTrailer, string(served)),
	queued:  metadata.Pairs(gradeTrailer, string(queued)),
	stale:   metadata.Pairs(gradeTrailer, string(stale)),
	refused: metadata.Pairs(gradeTrailer, string(refused)),
}

// staleKey leads to the flag by which a handler says that its answer is stale.
type staleKey struct{}

func markStale(ctx context.Context) {
	if flag, ok := ctx.Value(staleKey{}).(*bool); ok {
		*flag = true
	}
}

func (s *Server) admitUnary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if !isOurs(info.FullMethod) {
		return handler(ctx, req)
	}
	class := classOf(ctx, info.FullMethod)
	var event string
	if r, ok := req.(interface{ GetEventId() string }); ok {
		event = r.GetEventId()
	}
	pass, err := s.budget.Enter(class, event)
	if err != nil {
		s.mark(ctx, class, refused)
		if s.telemetry.tracing {
			annotate(ctx, event, refused, reason.Overloaded)
		}
		return nil, err
	}

	var isStale *bool
	if class == admission.Cached {
		isStale = new(bool)
		ctx = context.WithValue(ctx, staleKey{}, isStale)
	}
	resp, err := handler(ctx, req)
	why := reason.Of(err)
	took := s.budget.Leave(pass, err == nil || answeredByDatabase(why))
	s.metrics.CallDuration.WithLabelValues(shortName(info.FullMethod)).Observe(took.Seconds())

	g := served
	switch {
	case why == reason.Overloaded:
		g = refused
	case isStale != nil && *isStale:
		g = stale
	case took > queuedAfter:
		g = queued
	}
	s.mark(ctx, class, g)
	if s.telemetry.tracing {
		annotate(ctx, event, g, why)
	}
	return resp, err
}

// answeredByDatabase tells refusals that waited their turn from errors that say
// nothing of the queue: those that never joined it, and those that gave up.
func answeredByDatabase(r reason.Reason) bool {
	switch r {
	case "", reason.InvalidField, reason.EventNotFound, reason.Overloaded, reason.DatabaseUnavailable, reason.Internal:
		return false
	default:
		return true
	}
}

func (s *Server) mark(ctx context.Context, class admission.Class, g grade) {
	s.metrics.Admissions.WithLabelValues(class.String(), string(g)).Inc()
	setTrailer(ctx, gradeTrailers[g])
}
