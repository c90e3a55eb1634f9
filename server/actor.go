package server

import (
	"context"
	"fmt"
	"net"

	"google.golang.org/grpc/peer"

	"github.com/stockshard/stockshard/internal/reason"
)

const actorHeader = "stockshard-actor-bin"

// actorOf says who is calling, for the history. The person's name is only the
// caller's word, so it stands beside what the server knows.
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
