package admission

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/ratelimit"
	"github.com/stockshard/stockshard/internal/reason"
)

func gateAllowingOneCall(t *testing.T) *Gate {
	t.Helper()
	one := ratelimit.Limit{ID: "one", Rate: ratelimit.Rate{Calls: 1, Period: time.Hour, Burst: 1}}
	load := func(context.Context) ([]ratelimit.Record, error) { return []ratelimit.Record{{Limit: one}}, nil }
	limiter := ratelimit.NewLimiter(load, nil, slog.New(slog.DiscardHandler))
	require.NoError(t, limiter.Refresh(t.Context()))
	return &Gate{Limiter: limiter, Budget: NewBudget(), Metrics: metrics.New()}
}

func TestOnlyAnOverloadedCallIsRefunded(t *testing.T) {
	t.Parallel()
	g := gateAllowingOneCall(t)
	endingIn := func(why reason.Reason) reason.Reason {
		call := Call{Method: "Reserve", Class: Purchase, RateLimited: true}
		_, err := g.Run(t.Context(), call, func(context.Context) error { return &reason.Error{Reason: why} })
		return reason.Of(err)
	}
	assert.Equal(t, reason.Overloaded, endingIn(reason.Overloaded))
	assert.Equal(t, reason.SoldOut, endingIn(reason.SoldOut))
	assert.Equal(t, reason.RateLimited, endingIn(reason.SoldOut))
}
