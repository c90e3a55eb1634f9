package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/ratelimit"
	"github.com/stockshard/stockshard/internal/reason"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func (s *adminService) ListRateLimits(ctx context.Context, req *pb.ListRateLimitsRequest) (*pb.ListRateLimitsResponse, error) {
	records, err := s.store.RateLimits(ctx)
	if err == nil && req.GetShowRemoved() {
		var removed []ratelimit.Record
		removed, err = s.store.RemovedRateLimits(ctx)
		records = append(records, removed...)
	}
	return &pb.ListRateLimitsResponse{Limits: convertAll(records, limitToProto)}, err
}

func (s *adminService) SetRateLimit(ctx context.Context, req *pb.SetRateLimitRequest) (*pb.SetRateLimitResponse, error) {
	limit, err := limitFromProto(req.GetLimit())
	if err != nil {
		return nil, err
	}
	record, err := s.store.SetRateLimit(ctx, limit, actorOf(ctx))
	if err != nil {
		return nil, err
	}
	s.log.InfoContext(ctx, "rate limit set", "limit", fmt.Sprintf("%+v", limit), "actor", record.Actor)
	return &pb.SetRateLimitResponse{Limit: limitToProto(*record)}, s.gate.Limiter.Refresh(ctx)
}

func (s *adminService) RemoveRateLimit(ctx context.Context, req *pb.RemoveRateLimitRequest) (*pb.RemoveRateLimitResponse, error) {
	if err := reason.CheckName("limit_id", req.GetLimitId()); err != nil {
		return nil, err
	}
	record, err := s.store.RemoveRateLimit(ctx, req.GetLimitId(), actorOf(ctx))
	if err != nil || record == nil {
		return &pb.RemoveRateLimitResponse{}, err
	}
	s.log.InfoContext(ctx, "rate limit removed", "limit_id", record.ID, "actor", record.Actor)
	return &pb.RemoveRateLimitResponse{Limit: limitToProto(*record)}, s.gate.Limiter.Refresh(ctx)
}

func limitFromProto(p *pb.RateLimit) (ratelimit.Limit, error) {
	if p == nil {
		return ratelimit.Limit{}, reason.Invalid("limit", "is required")
	}
	limit := ratelimit.Limit{
		ID: p.GetLimitId(), Methods: p.GetMethods(), Service: p.GetService(), User: p.GetUserId(),
		PerService: p.GetPerService(), PerUser: p.GetPerUser(), Fleet: p.GetFleet(),
		Rate: ratelimit.Rate{
			Calls: p.GetCalls(), Period: p.GetPeriod().AsDuration(), Burst: p.GetBurst(), WarmUp: p.GetWarmUp().AsDuration(),
		},
	}.WithDefaults()
	return limit, cmp.Or(limit.Check(), checkLimitedMethods(p.GetMethods()))
}

func checkLimitedMethods(names []string) error {
	limited := limitedMethods()
	for i, name := range names {
		switch field := fmt.Sprintf("limit.methods[%d]", i); {
		case name == shortName(pb.StockService_Confirm_FullMethodName):
			return reason.Invalid(field, "names Confirm, which is never rate limited: that buyer has paid")
		case !slices.Contains(limited, name):
			return reason.Invalid(field, "is %.64q; the methods that can be limited are %s", name, strings.Join(limited, ", "))
		}
	}
	return nil
}

func limitToProto(r ratelimit.Record) *pb.RateLimit {
	p := &pb.RateLimit{
		LimitId: r.ID, Methods: r.Methods, Service: r.Service, UserId: r.User, PerService: r.PerService, PerUser: r.PerUser,
		Calls: r.Calls, Period: durationpb.New(r.Period), Burst: r.Burst, Fleet: r.Fleet,
		UpdateTime: timeToProto(r.UpdateTime), Actor: r.Actor, Removed: r.Removed,
	}
	if r.WarmUp != 0 {
		p.WarmUp = durationpb.New(r.WarmUp)
	}
	return p
}
