package server

import (
	"context"
	"fmt"
	"net"

	"google.golang.org/grpc/peer"

	"github.com/stockshard/stockshard/internal/reason"
)

const actorHeader = "stockshard-actor-bin"

// actorOf says who is calling, for the history. The server can't verify the person's name, so it
// also records the service and the address that the call came from.
func actorOf(ctx context.Context) string {
	origin := "unknown"
	if p, ok := peer.FromContext(ctx); ok {
		origin, _, _ = net.SplitHostPort(p.Addr.String())
	}
	if service := authenticatedName(ctx); service != "" {
		origin = service + " at " + origin
	}
	if name := header(ctx, actorHeader); reason.CheckKey("", name) == nil {
		return fmt.Sprintf("%s (%s)", name, origin)
	}
	return origin
}
