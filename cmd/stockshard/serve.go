package main

import (
	"cmp"
	"context"
	"errors"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/stockshard/stockshard/internal/gcpace"
	"github.com/stockshard/stockshard/server"
)

// stopTimeout is just under the 30 s that Kubernetes allows before it kills a process.
const stopTimeout = 25 * time.Second

var errNoDSN = errors.New("give --dsn or set STOCKSHARD_DSN, such as user:password@tcp(host:3306)/stockshard")

type serveCmd struct {
	databaseFlags
	WaitForDatabase time.Duration `placeholder:"DURATION" help:"Wait so long for the database to be up and migrated. Default: don't wait."`
	serveFlags
	HTTPAPI bool   `name:"http-api" help:"Answer every unary method in JSON on the HTTP port."`
	Redis   string `placeholder:"URL" xor:"redis" help:"A Redis for hot tickets, fleet-wide rate limits and a shared cache, such as redis://:PASSWORD@HOST:6379."` //nolint:lll // A struct tag can't be split.

	RedisFile string `placeholder:"FILE" xor:"redis" help:"A file that holds the URL for --redis. It is read once."`
	RedisCA   string `placeholder:"FILE" help:"Trust the authorities in this PEM file for a rediss URL, instead of the system's."`
	RedisCert string `placeholder:"FILE" help:"Present this PEM client certificate to Redis."`
	RedisKey  string `placeholder:"FILE" help:"The private key of --redis-cert."`
}

func (c *serveCmd) Run(ctx context.Context) error {
	if !c.given() {
		return errNoDSN
	}
	if c.RedisFile != "" {
		url, err := readSecret("--redis-file", c.RedisFile)
		if err != nil {
			return err
		}
		c.Redis = strings.TrimSpace(string(url))
	}
	cfg := c.config(c.DSN)
	c.addTo(&cfg)
	cfg.WaitForDatabase, cfg.HTTPAPI = c.WaitForDatabase, c.HTTPAPI
	cfg.Redis, cfg.RedisCA, cfg.RedisCert, cfg.RedisKey = c.Redis, c.RedisCA, c.RedisCert, c.RedisKey
	s, err := startServer(ctx, cfg)
	if err != nil {
		return err
	}
	return serveUntilStopped(ctx, s)
}

func startServer(ctx context.Context, cfg server.Config) (*server.Server, error) {
	// Ctrl-C also ends any program that the log is piped to. The broken pipe must not kill this
	// process while it is stopping.
	signal.Ignore(syscall.SIGPIPE)
	gcpace.Start(ctx)
	return server.Start(ctx, cfg)
}

// serveUntilStopped stops s once ctx ends or serving fails.
func serveUntilStopped(ctx context.Context, s *server.Server) error {
	select {
	case <-ctx.Done():
		return stopServer(s)
	case <-s.Done():
		return cmp.Or(stopServer(s), errors.New("the server stopped by itself: see its log"))
	}
}

func stopServer(s *server.Server) error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	return s.Stop(ctx)
}
