package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type limitsCmd struct {
	Show   showLimitsCmd  `cmd:"" default:"withargs" help:"List the rate limits."`
	Set    setLimitCmd    `cmd:"" help:"Create or replace a rate limit."`
	Remove removeLimitCmd `cmd:"" help:"Remove a rate limit."`
}

type showLimitsCmd struct {
	Removed bool `help:"Also list those that were removed, and by whom."`
}

func (c *showLimitsCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Admin().ListRateLimits(ctx, &stockshardv1.ListRateLimitsRequest{ShowRemoved: c.Removed})
	if err != nil {
		return err
	}
	return out.print(report.RateLimits(response.GetLimits()...), response)
}

type limitArg struct {
	Limit string `arg:"" help:"The limit's id, which you choose."`
}

type setLimitCmd struct {
	limitArg
	Rate       rate          `arg:"" help:"What is allowed, such as 500/s, 10/m or 3/10s."`
	Method     []string      `placeholder:"NAME" help:"Cover only these methods, such as Reserve. Default: all but Confirm."`
	ForService string        `placeholder:"NAME" help:"Cover only this calling service."`
	ForUser    string        `placeholder:"ID" help:"Cover only this user."`
	PerService bool          `help:"Count each calling service apart."`
	PerUser    bool          `help:"Count each user apart."`
	Burst      number        `placeholder:"N" help:"How many calls may come at once. Default: the rate's number."`
	WarmUp     time.Duration `placeholder:"DURATION" help:"After a quiet time, rise from a third of the rate over this long."`
	Fleet      bool          `help:"Count across all replicas, in Redis. Default: each counts by itself."`
}

func (c *setLimitCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Admin().SetRateLimit(ctx, &stockshardv1.SetRateLimitRequest{Limit: &stockshardv1.RateLimit{
		LimitId: c.Limit, Methods: c.Method, Service: c.ForService, UserId: c.ForUser, PerService: c.PerService, PerUser: c.PerUser,
		Calls: int64(c.Rate.calls), Period: durationpb.New(c.Rate.period),
		Burst: int64(c.Burst), WarmUp: durationpb.New(c.WarmUp), Fleet: c.Fleet,
	}})
	if err != nil {
		return err
	}
	return out.print(report.RateLimits(response.GetLimit()), response)
}

type removeLimitCmd struct{ limitArg }

func (c *removeLimitCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Admin().RemoveRateLimit(ctx, &stockshardv1.RemoveRateLimitRequest{LimitId: c.Limit})
	switch {
	case err != nil:
		return err
	case response.GetLimit() == nil:
		return fmt.Errorf(`there is no rate limit %q: "stockshard limits" lists them`, c.Limit)
	}
	return out.print(fmt.Sprintf("Removed the rate limit %s.\n", c.Limit), response)
}

// rate is CALLS/PERIOD, where the period may be a bare unit.
type rate struct {
	calls  number
	period time.Duration
}

func (r *rate) UnmarshalText(text []byte) (err error) {
	calls, period, _ := strings.Cut(string(text), "/")
	if r.period, err = time.ParseDuration(period); err != nil {
		r.period, err = time.ParseDuration("1" + period)
	}
	if err != nil || r.period <= 0 || r.calls.UnmarshalText([]byte(calls)) != nil {
		return fmt.Errorf("%q is not a rate such as 500/s, 10/m or 3/10s", text)
	}
	return nil
}
