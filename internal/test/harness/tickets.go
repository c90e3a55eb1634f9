package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Replayed is what some calls return in place of [OK], if they changed nothing.
const Replayed = "REPLAYED"

func unlessReplayed(resp interface{ GetReplayed() bool }, err error) string {
	if resp.GetReplayed() {
		return Replayed
	}
	return Reason(err)
}

// Amend adds to an order and removes from it. Either basket may be empty.
func (r *Replica) Amend(id, amendID, add, remove string) string {
	return unlessReplayed(r.Stock.Amend(r.T.Context(), &pb.AmendRequest{
		EventId: r.event(), ReservationId: id, AmendId: amendID, Add: Items(add), Remove: Items(remove),
	}))
}

// Transfer moves tickets to a new order, of a user named after it.
func (r *Replica) Transfer(id, to, basket string) string { return r.TransferTo(id, to, to, basket) }

// TransferTo moves tickets to a new order of a user.
func (r *Replica) TransferTo(id, to, user, basket string) string {
	return unlessReplayed(r.Stock.Transfer(r.T.Context(), &pb.TransferRequest{
		EventId: r.event(), ReservationId: id, ToReservationId: to, ToUserId: user, Items: Items(basket),
	}))
}

// WriteOff returns part of a sale, and lets it lapse.
func (r *Replica) WriteOff(id, returnID, basket string) string {
	return unlessReplayed(r.Stock.ReturnTickets(r.T.Context(), &pb.ReturnTicketsRequest{
		EventId: r.event(), ReservationId: id, ReturnId: returnID, Items: Items(basket), WriteOff: true,
	}))
}

// CheckIn scans a ticket. The pool may be empty.
func (r *Replica) CheckIn(serial, scanID, pool string) string {
	req := &pb.CheckInRequest{EventId: r.event(), Serial: serial, CheckInId: scanID, PoolId: pool}
	return unlessReplayed(r.Stock.CheckIn(r.T.Context(), req))
}

// Serials returns the serials of an order that have not been revoked.
func (r *Replica) Serials(id string) (serials []string) {
	r.T.Helper()
	for _, t := range r.Get(id).GetIssued() {
		if !t.GetRevoked() {
			require.NotEmpty(r.T, t.GetSerial())
			serials = append(serials, t.GetSerial())
		}
	}
	return serials
}

// Has returns the tickets that an order has not given up, as "sat=1 sun=2".
func (r *Replica) Has(id string) string {
	r.T.Helper()
	var lines []string
	for _, item := range r.Get(id).GetItems() {
		if n := item.GetQuantity() - item.GetReturned(); n > 0 {
			lines = append(lines, fmt.Sprint(item.GetTicketId(), "=", n))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}
