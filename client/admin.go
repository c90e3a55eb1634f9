package client

import (
	"context"
	"errors"
	"io"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const actorHeader = "stockshard-actor-bin"

// Admin sets up and looks after sales. Get one from [Client.Admin].
//
// Changes, audits and exports may take long, so only the context limits their attempts. If a retry
// succeeds, its list of changes leaves out those that an earlier attempt had already made.
type Admin struct {
	client *Client
	rpc    stockshardv1.AdminServiceClient
	actor  string
}

// change is the policy of administrative writes. No refusal proves that a lost attempt did nothing,
// because that attempt may be what caused the refusal, as with STALE_ETAG.
var change = policy{writes: true, slow: true}

// ApplyEvent creates or updates an event.
func (a *Admin) ApplyEvent(ctx context.Context, request *stockshardv1.ApplyEventRequest) (*stockshardv1.ApplyEventResponse, error) {
	return call(a.sign(ctx), a.client, policy{writes: !request.GetValidateOnly(), slow: true}, a.rpc.ApplyEvent, request)
}

// GetEvent reads an event's settings and its stock rows.
func (a *Admin) GetEvent(ctx context.Context, request *stockshardv1.GetEventRequest) (*stockshardv1.GetEventResponse, error) {
	return call(ctx, a.client, read, a.rpc.GetEvent, request)
}

// ListEvents reads one page of events.
func (a *Admin) ListEvents(ctx context.Context, request *stockshardv1.ListEventsRequest) (*stockshardv1.ListEventsResponse, error) {
	return call(ctx, a.client, read, a.rpc.ListEvents, request)
}

// SetShardCount re-splits the stock of a ticket or pool.
func (a *Admin) SetShardCount(
	ctx context.Context, request *stockshardv1.SetShardCountRequest,
) (*stockshardv1.SetShardCountResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.SetShardCount, request)
}

// Audit recounts an event. Drift is not reported as an error, so check the response's Ok.
func (a *Admin) Audit(ctx context.Context, request *stockshardv1.AuditRequest) (*stockshardv1.AuditResponse, error) {
	return call(a.sign(ctx), a.client, policy{writes: request.GetRepair(), slow: true}, a.rpc.Audit, request)
}

// SetPaused stops or resumes new orders.
func (a *Admin) SetPaused(ctx context.Context, request *stockshardv1.SetPausedRequest) (*stockshardv1.SetPausedResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.SetPaused, request)
}

// AdjustStock adds or removes stock, all or nothing, once per AdjustmentId.
func (a *Admin) AdjustStock(ctx context.Context, request *stockshardv1.AdjustStockRequest) (*stockshardv1.AdjustStockResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.AdjustStock, request)
}

// AddCodes gives an allocation more access codes.
func (a *Admin) AddCodes(ctx context.Context, request *stockshardv1.AddCodesRequest) (*stockshardv1.AddCodesResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.AddCodes, request)
}

// RevokeCodes stops access codes for good.
func (a *Admin) RevokeCodes(ctx context.Context, request *stockshardv1.RevokeCodesRequest) (*stockshardv1.RevokeCodesResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.RevokeCodes, request)
}

// VoidOrders cancels or returns the orders of some users, or with some ids. If it fails, repeat it.
func (a *Admin) VoidOrders(ctx context.Context, request *stockshardv1.VoidOrdersRequest) (*stockshardv1.VoidOrdersResponse, error) {
	return call(a.sign(ctx), a.client, policy{writes: !request.GetValidateOnly(), slow: true}, a.rpc.VoidOrders, request)
}

// GetTotals counts each ticket's holds, sales and queued orders.
func (a *Admin) GetTotals(ctx context.Context, request *stockshardv1.GetTotalsRequest) (*stockshardv1.GetTotalsResponse, error) {
	return call(ctx, a.client, policy{slow: true}, a.rpc.GetTotals, request)
}

// GetSettlement sums sales and returns by day and ticket.
func (a *Admin) GetSettlement(
	ctx context.Context, request *stockshardv1.GetSettlementRequest,
) (*stockshardv1.GetSettlementResponse, error) {
	return call(ctx, a.client, policy{slow: true}, a.rpc.GetSettlement, request)
}

// ListHistory reads one page of an event's administrative changes.
func (a *Admin) ListHistory(ctx context.Context, request *stockshardv1.ListHistoryRequest) (*stockshardv1.ListHistoryResponse, error) {
	return call(ctx, a.client, read, a.rpc.ListHistory, request)
}

// DeleteEvent purges a paused or ended event.
func (a *Admin) DeleteEvent(ctx context.Context, request *stockshardv1.DeleteEventRequest) (*stockshardv1.DeleteEventResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.DeleteEvent, request)
}

// EraseUser replaces a user's or a holder's id with a random one, in every event. If it fails, repeat it.
func (a *Admin) EraseUser(ctx context.Context, request *stockshardv1.EraseUserRequest) (*stockshardv1.EraseUserResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.EraseUser, request)
}

// CheckDatabase checks the settings and grants of one replica's database.
func (a *Admin) CheckDatabase(
	ctx context.Context, request *stockshardv1.CheckDatabaseRequest,
) (*stockshardv1.CheckDatabaseResponse, error) {
	return call(ctx, a.client, read, a.rpc.CheckDatabase, request)
}

// ListRateLimits reads all of the rate limits.
func (a *Admin) ListRateLimits(
	ctx context.Context, request *stockshardv1.ListRateLimitsRequest,
) (*stockshardv1.ListRateLimitsResponse, error) {
	return call(ctx, a.client, read, a.rpc.ListRateLimits, request)
}

// SetRateLimit creates or replaces a rate limit.
func (a *Admin) SetRateLimit(ctx context.Context, request *stockshardv1.SetRateLimitRequest) (*stockshardv1.SetRateLimitResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.SetRateLimit, request)
}

// RemoveRateLimit removes a rate limit. An unknown id is not an error: the response then has no
// limit.
func (a *Admin) RemoveRateLimit(
	ctx context.Context, request *stockshardv1.RemoveRateLimitRequest,
) (*stockshardv1.RemoveRateLimitResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.RemoveRateLimit, request)
}

// ExportReservations yields all of an event's reservations from one snapshot. An error ends the
// sequence, and means that the export is incomplete. The call is retried only until the first
// reservation arrives, because a retry would read another snapshot.
func (a *Admin) ExportReservations(
	ctx context.Context, request *stockshardv1.ExportReservationsRequest,
) iter.Seq2[*stockshardv1.Reservation, error] {
	return func(yield func(*stockshardv1.Reservation, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		var (
			stream  grpc.ServerStreamingClient[stockshardv1.ExportReservationsResponse]
			page    *stockshardv1.ExportReservationsResponse
			recvErr error
		)
		err := a.client.retry(ctx, policy{slow: true}, request, func(ctx context.Context, trailer *metadata.MD) (err error) {
			if stream, err = a.rpc.ExportReservations(ctx, request); err != nil {
				return err
			}
			if page, recvErr = stream.Recv(); recvErr != nil && !errors.Is(recvErr, io.EOF) {
				*trailer = stream.Trailer()
				return recvErr
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
			return
		}

		for ; recvErr == nil; page, recvErr = stream.Recv() {
			for _, reservation := range page.GetReservations() {
				if !yield(reservation, nil) {
					return
				}
			}
		}
		if !errors.Is(recvErr, io.EOF) {
			yield(nil, decodeError(recvErr, stream.Trailer()))
		}
	}
}

func (a *Admin) sign(ctx context.Context) context.Context {
	if a.actor == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, actorHeader, a.actor)
}

// ListConsumers lists the consumers of PullChanges, and how far behind each is.
func (a *Admin) ListConsumers(
	ctx context.Context, request *stockshardv1.ListConsumersRequest,
) (*stockshardv1.ListConsumersResponse, error) {
	return call(ctx, a.client, read, a.rpc.ListConsumers, request)
}

// DeleteConsumer forgets a consumer's place.
func (a *Admin) DeleteConsumer(
	ctx context.Context, request *stockshardv1.DeleteConsumerRequest,
) (*stockshardv1.DeleteConsumerResponse, error) {
	return call(a.sign(ctx), a.client, change, a.rpc.DeleteConsumer, request)
}
