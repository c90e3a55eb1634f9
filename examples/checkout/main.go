// Command checkout is an example of a shop in front of stockshard. It holds seats and a
// coupon, takes a payment, confirms, and awards points from the change feed. It also sells, swaps
// and scans real-name workshop places.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/client"
)

// These ids are the ones in event.yaml.
const (
	eventID      = "festival"
	seatTicket   = "seat"
	couponTicket = "coupon"
)

func main() {
	server := flag.String("server", "127.0.0.1:50051", "stockshard's replicas, with commas between")
	listen := flag.String("listen", "127.0.0.1:8080", "where to serve HTTP")
	points := flag.String("points", "points.json", "the file of points, and of the feed's cursor")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *server, *listen, *points)
	stop()
	if err != nil {
		slog.Error("checkout failed", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, server, listen, pointsFile string) error {
	stock, err := client.New(client.Config{Addrs: strings.Split(server, ",")})
	if err != nil {
		return err
	}
	defer stock.Close()
	points, err := openLedger(pointsFile)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listen)
	if err != nil {
		return err
	}
	slog.Info("serving", "http", listener.Addr())

	s := &shop{stock: stock, payments: newProvider(), secret: []byte(os.Getenv("CHECKOUT_SECRET"))}
	web := &http.Server{Handler: routes(s, points), ReadTimeout: 10 * time.Second}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return web.Serve(listener) })
	group.Go(func() error { return awardPoints(ctx, stock, points) })
	group.Go(func() error {
		<-ctx.Done()
		return web.Shutdown(context.WithoutCancel(ctx)) // Each order has its own time limit.
	})
	if err := group.Wait(); !errors.Is(err, context.Canceled) && !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
