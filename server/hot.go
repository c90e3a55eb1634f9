package server

import (
	"github.com/stockshard/stockshard/internal/hot"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func hotCountToProto(c hot.Count) *pb.RedisCount {
	if !c.Loaded {
		return nil
	}
	return &pb.RedisCount{Remaining: c.Left, Logged: c.Logged, LastDrift: c.LastDrift}
}
