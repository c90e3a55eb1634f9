package access_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestAReaderSeesNoSerialsAndOnlyAnAdminOverrides(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(withTokensFile(certtest.File(t, threeTokens)))
	reader, caller, admin := bearing(t, readerToken), bearing(t, callerToken), bearing(t, adminToken)
	_, err := r.Admin.ApplyEvent(admin, &pb.ApplyEventRequest{Event: r.Event("tickets: [{ticket_id: t, capacity: 9, issued: true}]")})
	require.NoError(t, err)

	order := &pb.ReserveRequest{
		EventId: "e", ReservationId: "o", UserId: "ann", Items: harness.Items("t@ann"), Confirm: true, Override: true,
	}
	_, reserveErr := r.Stock.Reserve(caller, order)
	_, amendErr := r.Stock.Amend(caller, &pb.AmendRequest{Override: true})
	_, transferErr := r.Stock.Transfer(caller, &pb.TransferRequest{Override: true})
	packed, err := r.Stock.Batch(caller, &pb.BatchRequest{
		Commands: []*pb.BatchCommand{{Command: &pb.BatchCommand_Reserve{Reserve: order}}},
	})
	require.NoError(t, err)
	for _, err := range []error{reserveErr, amendErr, transferErr, status.ErrorProto(packed.GetResults()[0].GetError())} {
		assert.Equal(t, "PERMISSION_DENIED", harness.Reason(err))
	}
	sold, err := r.Stock.Reserve(admin, order)
	require.NoError(t, err)
	serial := sold.GetReservation().GetIssued()[0].GetSerial()

	for ctx, sees := range map[context.Context]bool{reader: false, caller: true} {
		got, getErr := r.Stock.GetReservation(ctx, &pb.GetReservationRequest{EventId: "e", ReservationId: "o"})
		list, listErr := r.Stock.ListReservations(ctx, &pb.ListReservationsRequest{EventId: "e"})
		watch, watchErr := r.Stock.WatchReservation(ctx, &pb.WatchReservationRequest{EventId: "e", ReservationId: "o"})
		feed, feedErr := r.Stock.WatchChanges(ctx, &pb.WatchChangesRequest{EventId: "e"})
		require.NoError(t, errors.Join(getErr, listErr, watchErr, feedErr))
		update, watchErr := watch.Recv()
		change, feedErr := feed.Recv()
		require.NoError(t, errors.Join(watchErr, feedErr))
		for _, reply := range []fmt.Stringer{got, list, update, change} {
			assert.Contains(t, reply.String(), "holder_id")
			assert.Equal(t, sees, strings.Contains(reply.String(), serial), "%T", reply)
		}
	}
}
