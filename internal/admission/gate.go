package admission

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/ratelimit"
	"github.com/stockshard/stockshard/internal/reason"
)

// A Call is what admission knows of a call, whichever way it arrived.
type Call struct {
	Method string
	Class  Class
	Event  string // empty if the call is about none
	// RateLimited says that rate limits apply. They are counted by Service and User, which may be
	// empty.
	RateLimited   bool
	Service, User string
}

// A Grade says how a call was treated. It is spelled as callers and the metrics show it.
type Grade string

// The grades.
const (
	Served  Grade = "served"
	Queued  Grade = "queued"  // it took longer than queuedAfter
	Stale   Grade = "stale"   // availability came from an older cache
	Refused Grade = "refused" // it did nothing, and was told how long to wait
)

const queuedAfter = 50 * time.Millisecond

// Grades lists every grade.
func Grades() []Grade { return []Grade{Served, Queued, Stale, Refused} }

// A Gate holds calls to their rate limits and to the replica's budget, and counts them.
type Gate struct {
	Limiter *ratelimit.Limiter
	Budget  *Budget
	Metrics *metrics.Metrics
}

// Run calls handle, unless the call is refused, and returns how the call was treated.
func (g *Gate) Run(ctx context.Context, call Call, handle func(context.Context) error) (Grade, error) {
	// Rate limits come first, so that a caller over its limit takes none of the budget that all share.
	grant, err := g.charge(call)
	if err != nil {
		return Refused, err
	}
	grade, err := g.runWithinBudget(ctx, call, handle)
	if grade == Refused {
		g.Limiter.Refund(grant) // The caller is told to retry, so this call must not use up its rate limit.
	}
	g.count(call, grade)
	return grade, err
}

// OpenStream counts the opening of a stream as one call against its rate limits. A stream
// takes none of the budget, because it lasts as long as its caller likes.
func (g *Gate) OpenStream(call Call) error {
	_, err := g.charge(call)
	return err
}

func (g *Gate) charge(call Call) (ratelimit.Grant, error) {
	if !call.RateLimited {
		return ratelimit.Grant{}, nil
	}
	grant, err := g.Limiter.Take(ratelimit.Call{Method: call.Method, Service: call.Service, User: call.User})
	if err != nil {
		g.count(call, Refused)
	}
	return grant, err
}

func (g *Gate) runWithinBudget(ctx context.Context, call Call, handle func(context.Context) error) (Grade, error) {
	pass, err := g.Budget.Enter(call.Class, call.Event)
	if err != nil {
		return Refused, err
	}
	var stale *bool
	if call.Class == Cached {
		stale = new(bool)
		ctx = context.WithValue(ctx, staleKey{}, stale)
	}
	err = handle(ctx)
	took := g.Budget.Leave(pass, answeredByDatabase(err))
	g.Metrics.CallDuration.WithLabelValues(call.Method).Observe(took.Seconds())

	switch {
	case reason.Of(err) == reason.Overloaded:
		return Refused, err
	case stale != nil && *stale:
		return Stale, err
	case took > queuedAfter:
		return Queued, err
	}
	return Served, err
}

func (g *Gate) count(call Call, grade Grade) {
	g.Metrics.Admissions.WithLabelValues(call.Class.String(), string(grade)).Inc()
}

// answeredByDatabase reports whether a call's duration shows how fast the database is. It doesn't
// if the call never reached the database, or gave up on it.
func answeredByDatabase(err error) bool {
	switch reason.Of(err) {
	case "", reason.InvalidField, reason.EventNotFound, reason.Overloaded, reason.DatabaseUnavailable, reason.Internal:
		return err == nil
	default:
		return true
	}
}

type staleKey struct{}

// MarkStale is how the handler of a [Cached] call says that its answer is older than usual.
func MarkStale(ctx context.Context) {
	if flag, ok := ctx.Value(staleKey{}).(*bool); ok {
		*flag = true
	}
}
