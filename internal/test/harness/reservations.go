package harness

import (
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// These are short names for the states of a reservation.
const (
	Queued    = pb.ReservationState_RESERVATION_STATE_QUEUED
	Held      = pb.ReservationState_RESERVATION_STATE_HELD
	Expired   = pb.ReservationState_RESERVATION_STATE_EXPIRED
	Confirmed = pb.ReservationState_RESERVATION_STATE_CONFIRMED
	Cancelled = pb.ReservationState_RESERVATION_STATE_CANCELLED
	Returned  = pb.ReservationState_RESERVATION_STATE_RETURNED
	Rejected  = pb.ReservationState_RESERVATION_STATE_REJECTED
)

// PastTheHold is longer than the default hold_ttl.
const PastTheHold = 11 * time.Minute

// Outcome returns the short name of a reservation's state, or its reason if it was rejected.
func Outcome(r *pb.Reservation) string {
	if r.GetState() == Rejected {
		return r.GetReason().String()
	}
	return strings.TrimPrefix(r.GetState().String(), "RESERVATION_STATE_")
}

// Get reads a reservation, which must exist.
func (r *Replica) Get(id string) *pb.Reservation {
	r.T.Helper()
	resp, err := r.Stock.GetReservation(r.T.Context(), &pb.GetReservationRequest{EventId: r.event(), ReservationId: id})
	require.NoError(r.T, err)
	return resp.GetReservation()
}

// Outcome reads a reservation, and returns its [Outcome].
func (r *Replica) Outcome(id string) string {
	r.T.Helper()
	return Outcome(r.Get(id))
}

// LookUp is [Replica.Outcome] for a call that may fail, in which case it returns the [Reason].
func (r *Replica) LookUp(id string) string {
	resp, err := r.Stock.GetReservation(r.T.Context(), &pb.GetReservationRequest{EventId: r.event(), ReservationId: id})
	if err != nil {
		return Reason(err)
	}
	return Outcome(resp.GetReservation())
}

// Await waits for a reservation to reach a state.
func (r *Replica) Await(id string, state pb.ReservationState) *pb.Reservation {
	r.T.Helper()
	require.EventuallyWithT(r.T, func(t *assert.CollectT) {
		resp, err := r.Stock.GetReservation(r.T.Context(), &pb.GetReservationRequest{EventId: r.event(), ReservationId: id})
		require.NoError(t, err)
		assert.Equal(t, state.String(), resp.GetReservation().GetState().String())
	}, Patience, tick)
	return r.Get(id)
}

// AwaitOutcome waits for an order to leave the queue, and returns its [Outcome].
func (c *Cluster) AwaitOutcome(id string) string {
	c.T.Helper()
	c.AwaitCount(0, "reservations WHERE state = 'QUEUED' AND reservation_id = '"+id+"'")
	return c.B.Outcome(id)
}

// Expire moves the clock to a hold's deadline, and waits for the hold to expire.
func (c *Cluster) Expire(id string) {
	c.T.Helper()
	c.Proxy.SetClock(c.A.Get(id).GetExpireTime().AsTime())
	c.A.Await(id, Expired)
}

// StopExpiry keeps the replicas from looking for overdue holds, so that only a call finds one.
func (c *Cluster) StopExpiry() { c.Proxy.Drop(c.T, dbtest.Every(tag.ExpiryFind), dbtest.DropQuery) }
