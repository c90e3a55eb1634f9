package server

import (
	"context"
	"fmt"
	"net"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/stockshard/stockshard/internal/sale"
)

const actorHeader = "stockshard-actor-bin"

// actorOf says who is calling, for the history. The person's name is only the
// caller's word, so it stands beside what the server knows.
func actorOf(ctx context.Context) string {
	origin := "unknown"
	if p, ok := peer.FromContext(ctx); ok {
		origin, _, _ = net.SplitHostPort(p.Addr.String())
	}
	if names := metadata.ValueFromIncomingContext(ctx, actorHeader); len(names) > 0 && sale.CheckKey("", names[0]) == nil {
		return fmt.Sprintf("%s (%s)", names[0], origin)
	}
	return origin
}
