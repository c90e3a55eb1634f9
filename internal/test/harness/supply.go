package harness

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// AddCodes gives an allocation codes, each of which is good for so many orders.
func (r *Replica) AddCodes(allocation string, uses int64, codes ...string) {
	r.T.Helper()
	_, err := r.Admin.AddCodes(r.T.Context(), &pb.AddCodesRequest{
		EventId: r.event(), AllocationId: allocation, Codes: codes, MaxUses: uses,
	})
	require.NoError(r.T, err)
}

// RevokeCodes stops codes.
func (r *Replica) RevokeCodes(codes ...string) {
	r.T.Helper()
	_, err := r.Admin.RevokeCodes(r.T.Context(), &pb.RevokeCodesRequest{EventId: r.event(), Codes: codes})
	require.NoError(r.T, err)
}

// BuyWith buys with an access code, for a user named after the order.
func (r *Replica) BuyWith(code, id, basket string) string {
	_, err := r.Place(id, id, basket, func(req *pb.ReserveRequest) { req.AccessCode = code })
	return Reason(err)
}

// HoldWith is [Replica.BuyWith] for a hold.
func (r *Replica) HoldWith(code, id, basket string) string {
	_, err := r.Place(id, id, basket, func(req *pb.ReserveRequest) { req.AccessCode, req.Confirm = code, false })
	return Reason(err)
}

// Adjust adds or removes stock. The deltas are written as a basket, such as "mug=50 cap=-5".
func (r *Replica) Adjust(id, deltas string) string {
	req := &pb.AdjustStockRequest{EventId: r.event(), AdjustmentId: id}
	for _, item := range Items(deltas) {
		req.Deltas = append(req.Deltas, &pb.StockDelta{Id: item.GetTicketId(), Quantity: item.GetQuantity()})
	}
	return unlessReplayed(r.Admin.AdjustStock(r.T.Context(), req))
}

// AwaitAvailable waits until the cached availability of some tickets is as in a basket, such as "sat=0 sun=12".
func (r *Replica) AwaitAvailable(want string) {
	r.T.Helper()
	req := &pb.GetAvailabilityRequest{EventId: r.event()}
	for _, item := range Items(want) {
		req.TicketIds = append(req.TicketIds, item.GetTicketId())
	}
	require.EventuallyWithT(r.T, func(t *assert.CollectT) {
		resp, err := r.Stock.GetAvailability(r.T.Context(), req)
		require.NoError(t, err)
		var got []string
		for _, ticket := range resp.GetTickets() {
			got = append(got, fmt.Sprint(ticket.GetTicketId(), "=", ticket.GetAvailable()))
		}
		assert.ElementsMatch(t, strings.Fields(want), got)
	}, Patience, tick)
}

// Settlement returns each line of the event's settlement as "day ticket +sold -returned".
func (r *Replica) Settlement(zone string) (lines []string) {
	r.T.Helper()
	resp, err := r.Admin.GetSettlement(r.T.Context(), &pb.GetSettlementRequest{EventId: r.event(), TimeZone: zone})
	require.NoError(r.T, err)
	for _, l := range resp.GetLines() {
		lines = append(lines, fmt.Sprintf("%s %s +%d -%d", l.GetDay(), l.GetTicketId(), l.GetSold(), l.GetReturned()))
	}
	return lines
}
