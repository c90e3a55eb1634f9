package client_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// addr is the server that the examples call.
var addr string

func TestMain(m *testing.M) {
	if os.Getenv(client.OwnProcessVariable) != "" {
		m.Run()
		return
	}
	if err := runWithServer(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithServer(m *testing.M) (err error) {
	ctx := context.Background()
	stop, err := dbtest.Setup(ctx, os.Stderr)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stop()) }()
	dsn, drop, err := dbtest.Create(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, drop()) }()
	s, err := startServer(ctx, dsn, "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop(ctx)) }()

	addr = s.Addr()
	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		return err
	}
	defer c.Close()
	if err := createEvent(ctx, c, "concert", 10_000); err != nil {
		return err
	}
	if err := createEvent(ctx, c, "recital", 1); err != nil {
		return err
	}
	m.Run()
	return nil
}

func startServer(ctx context.Context, dsn, listen string) (*server.Server, error) {
	if _, _, err := schema.Migrate(ctx, connect.Source{DSN: dsn}); err != nil {
		return nil, err
	}
	return server.Start(ctx, server.Config{DSN: dsn, Listen: listen, Logger: slog.New(slog.DiscardHandler)})
}

func createEvent(ctx context.Context, c *client.Client, id string, capacity int64) error {
	_, err := c.Admin().ApplyEvent(ctx, &stockshardv1.ApplyEventRequest{Event: &stockshardv1.Event{
		EventId: id,
		Tickets: []*stockshardv1.Ticket{{TicketId: "general", Capacity: &capacity}},
	}})
	return err
}
