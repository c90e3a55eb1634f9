package rig

import (
	"context"

	"google.golang.org/grpc"

	"github.com/stockshard/stockshard/client"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// useGoClient sends the buyers' holds and confirms through one Go client with default settings.
func (s *Sale) useGoClient() (err error) {
	var cfg client.Config
	for _, server := range s.Servers {
		cfg.Addrs = append(cfg.Addrs, server.addrs.GRPC)
	}
	if s.goClient, err = client.New(cfg); err != nil {
		return err
	}
	s.clients = []pb.StockServiceClient{viaGoClient{s.clients[0], s.goClient}}
	return nil
}

type viaGoClient struct {
	pb.StockServiceClient
	client *client.Client
}

func (c viaGoClient) Reserve(ctx context.Context, req *pb.ReserveRequest, _ ...grpc.CallOption) (*pb.ReserveResponse, error) {
	return c.client.Reserve(ctx, req)
}

func (c viaGoClient) Confirm(ctx context.Context, req *pb.ConfirmRequest, _ ...grpc.CallOption) (*pb.ConfirmResponse, error) {
	return c.client.Confirm(ctx, req)
}
