package main

import (
	"context"
	"log/slog"
	"net"
	"os"

	"github.com/stockshard/stockshard/benchmarks/internal/rival"
)

// rivalCmd serves a rival. The program runs itself with it, so that each rival has its own process.
type rivalCmd struct {
	Name        string `arg:""`
	Connections int    `arg:""`
	DSN         string `env:"STOCKSHARD_DSN" required:""`
	Redis       string `env:"STOCKSHARD_REDIS"`
}

func (c *rivalCmd) Run(ctx context.Context) error {
	design, err := rival.Find(c.Name)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	cfg := rival.Config{DSN: c.DSN, Redis: c.Redis, Connections: c.Connections}
	return design.Serve(ctx, listener, cfg, slog.New(slog.NewJSONHandler(os.Stderr, nil)))
}
