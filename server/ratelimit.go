package server

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/stockshard/stockshard/internal/hot"
	"github.com/stockshard/stockshard/internal/ratelimit"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	serviceHeader = "stockshard-service"
	userHeader    = "stockshard-user-bin"

	limitsInterval = 500 * time.Millisecond
	limitsTimeout  = 2 * time.Second
)

// A limiter holds a replica's copy of the rate limits, and its counts.
type limiter struct {
	store  *store.Store
	log    *slog.Logger
	rules  atomic.Pointer[ratelimit.Rules]
	counts *ratelimit.Counter
	fleet  *hot.Limits // or nil

	// Reads are numbered as they begin, so that a slow one can't undo a later one.
	reads     atomic.Int64
	mu        sync.Mutex
	installed int64
	damage    string // as last logged
}

func newLimiter(ctx context.Context, s *store.Store, redis *hot.Redis, log *slog.Logger) (*limiter, error) {
	l := &limiter{store: s, log: log, counts: ratelimit.NewCounter(nil)}
	if err := l.refresh(ctx); err != nil {
		return nil, err
	}
	if redis != nil {
		l.fleet = hot.NewLimits(redis, log)
		l.counts = ratelimit.NewCounter(l.fleet)
	}
	return l, nil
}

// close comes after the last call, and before Redis is closed.
func (l *limiter) close() {
	if l.fleet != nil {
		l.fleet.Close()
	}
}

func (l *limiter) refresh(ctx context.Context) error {
	read := l.reads.Add(1)
	records, err := l.store.RateLimits(ctx)
	if err != nil {
		return fmt.Errorf("read the rate limits: %w", err)
	}
	rules, damage := ratelimit.NewRules(records)

	l.mu.Lock()
	defer l.mu.Unlock()
	if read < l.installed {
		return nil
	}
	l.installed = read
	l.rules.Store(&rules)
	if damage != nil && damage.Error() != l.damage {
		l.damage = damage.Error()
		l.log.Error("a stored rate limit is damaged; set it again", "error", damage)
	}
	return nil
}

// follow picks up what other replicas change, until ctx ends.
func (l *limiter) follow(ctx context.Context) {
	ticker := time.NewTicker(limitsInterval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		readCtx, cancel := context.WithTimeout(ctx, limitsTimeout)
		err := l.refresh(readCtx)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			l.log.Warn("could not refresh the rate limits; the last ones stay in force", "error", err)
		}
		failing = err != nil
	}
}

// takeRate counts a call against the limits that cover it. req is nil for a stream.
func (s *Server) takeRate(ctx context.Context, fullMethod string, req any) (ratelimit.Grant, error) {
	rules := *s.limiter.rules.Load()
	if len(rules) == 0 || !isLimited(fullMethod) {
		return ratelimit.Grant{}, nil
	}
	call := ratelimit.Call{Method: shortName(fullMethod), Service: authenticatedName(ctx)}
	if call.Service == "" {
		call.Service = header(ctx, serviceHeader)
	}
	if r, ok := req.(interface{ GetUserId() string }); ok {
		call.User = r.GetUserId()
	}
	if call.User == "" {
		call.User = header(ctx, userHeader)
	}
	grant, err := s.limiter.counts.Take(rules.Claims(call))
	if err != nil {
		s.mark(ctx, classes[fullMethod], refused)
	}
	return grant, err
}

// limitUnary comes before admission, so that a caller over its limit takes nothing
// of the budget that all share.
func (s *Server) limitUnary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	grant, err := s.takeRate(ctx, info.FullMethod, req)
	if err != nil {
		return nil, err
	}
	resp, err := handler(ctx, req)
	// A caller who is told to come back must be able to.
	if reason.Of(err) == reason.Overloaded {
		s.limiter.counts.Refund(grant)
	}
	return resp, err
}

// limitStream counts the opening of a stream as one call.
func (s *Server) limitStream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if _, err := s.takeRate(stream.Context(), info.FullMethod, nil); err != nil {
		return err
	}
	return handler(srv, stream)
}

func header(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}
