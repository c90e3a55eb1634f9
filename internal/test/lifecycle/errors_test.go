package lifecycle_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestNoSQLReachesACaller(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	failEveryCall := func(reason string) {
		t.Helper()
		_, err := c.A.Stock.Reserve(t.Context(), &pb.ReserveRequest{
			EventId: "e", ReservationId: "order", UserId: "ann", Items: harness.Items("t=1"),
		})
		harness.AssertOpaque(t, reason, err)
		_, err = c.A.Stock.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "e", ReservationId: "order"})
		harness.AssertOpaque(t, reason, err)
		_, err = c.A.Stock.Cancel(t.Context(), &pb.CancelRequest{EventId: "e", ReservationId: "order"})
		harness.AssertOpaque(t, reason, err)
		_, err = c.A.Stock.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: "order"})
		harness.AssertOpaque(t, reason, err)
		_, err = c.A.Stock.ListReservations(t.Context(), &pb.ListReservationsRequest{EventId: "e"})
		harness.AssertOpaque(t, reason, err)
		_, err = c.A.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: "e"})
		harness.AssertOpaque(t, reason, err)
	}

	outage := c.Proxy.Drop(t, dbtest.Every(), dbtest.DropQuery)
	failEveryCall("DATABASE_UNAVAILABLE")
	outage.Release()

	c.Exec("RENAME TABLE reservations TO mislaid")
	failEveryCall("INTERNAL")
	c.Exec("RENAME TABLE mislaid TO reservations")
	assert.Equal(t, "OK", c.A.BuyNew("order", "t=1"))
}

func TestALockedTableIsAnOutageToReads(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1), harness.WithoutLog)
	c.LockTable("reservations")
	_, err := c.A.Stock.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: "order"})
	harness.AssertOpaque(t, "DATABASE_UNAVAILABLE", err)
	_, err = c.A.Stock.ListReservations(t.Context(), &pb.ListReservationsRequest{EventId: "e"})
	harness.AssertOpaque(t, "DATABASE_UNAVAILABLE", err)
}
