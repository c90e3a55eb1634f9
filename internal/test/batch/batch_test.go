package batch_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// hold returns the text of a command that holds one ticket "t".
func hold(event, id string) string {
	return fmt.Sprintf(`reserve {event_id: %q reservation_id: %q user_id: %q items {ticket_id: "t" quantity: 1}}`, event, id, id)
}

// about returns the text of any other command on a reservation of event "e".
func about(kind, id, more string) string {
	return fmt.Sprintf(`%s {event_id: "e" reservation_id: %q %s}`, kind, id, more)
}

func send(ctx context.Context, r *harness.Replica, commands ...string) []*pb.BatchResult {
	r.T.Helper()
	var req pb.BatchRequest
	require.NoError(r.T, prototext.Unmarshal([]byte("commands {"+strings.Join(commands, "} commands {")+"}"), &req))
	resp, err := r.Stock.Batch(ctx, &req)
	require.NoError(r.T, err)
	require.Len(r.T, resp.GetResults(), len(commands))
	return resp.GetResults()
}

// outcomes gives the reason of each error, and the kind and state of each other result.
func outcomes(results []*pb.BatchResult) (all []string) {
	for _, result := range results {
		if result.GetError() != nil {
			all = append(all, harness.Reason(status.ErrorProto(result.GetError())))
			continue
		}
		m := result.ProtoReflect()
		field := m.WhichOneof(m.Descriptor().Oneofs().Get(0))
		response := m.Get(field).Message().Interface().(interface{ GetReservation() *pb.Reservation })
		all = append(all, fmt.Sprint(field.Name(), " ", harness.Outcome(response.GetReservation())))
	}
	return all
}

func TestEachCommandHasItsOwnResult(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(3), harness.WithHTTP)
	c.A.On("empty").Apply(harness.OneTicket(0))
	results := send(t.Context(), c.A,
		hold("e", "sold"), hold("empty", "refused"), hold("e", "cancelled"), hold("unknown", "o"), hold("e", ""), "",
		about("extend", "sold", "hold_ttl {seconds: 3000}"), about("cancel", "cancelled", ""), about("confirm", "sold", ""),
		about("confirm", "cancelled", ""), about("return_tickets", "sold", `return_id: "r" all: true`), hold("e", "sold"),
		about("submit", "waiter", `user_id: "u" items {ticket_id: "t" quantity: 9} wait_ttl {seconds: 999}`),
		hold("e", "impatient")+" timeout {seconds: -1}",
	)
	assert.Equal(t, []string{
		"reserve HELD", "SOLD_OUT", "reserve HELD", "EVENT_NOT_FOUND", "INVALID_FIELD", "INVALID_FIELD",
		"extend HELD", "cancel CANCELLED", "confirm CONFIRMED", "ALREADY_CANCELLED", "return_tickets RETURNED", "reserve RETURNED",
		"submit QUEUED", "INVALID_FIELD",
	}, outcomes(results))
	assert.Equal(t, "commands[5]", harness.Field(status.ErrorProto(results[5].GetError())))
	assert.Equal(t, "commands[13].timeout", harness.Field(status.ErrorProto(results[13].GetError())))

	single := c.A.On("empty").HoldOne(t.Context(), "refused")
	assert.Equal(t, status.Convert(single).Message(), results[1].GetError().GetMessage())
	assert.True(t, proto.Equal(harness.Info(single), harness.Info(status.ErrorProto(results[1].GetError()))))

	metrics := c.A.Metrics()
	assert.InDelta(t, 3, metrics.Sum("calls_total", "Reserve", "OK"), 0)
	assert.InDelta(t, 0, metrics.Sum("calls_total", "Batch", "OK"), 0)
	assert.InDelta(t, 5, metrics.Sum("admissions_total", "finish"), 0)
}

func TestTheNumberOfCommandsIsBounded(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(600))
	for _, n := range []int{0, 1001} {
		_, err := c.A.Stock.Batch(t.Context(), &pb.BatchRequest{Commands: make([]*pb.BatchCommand, n)})
		assert.Equal(t, "commands", harness.Field(err), n)
	}
	var commands []string
	for range 1000 {
		commands = append(commands, hold("e", c.NewID()))
	}
	counts := make(map[string]int)
	for _, outcome := range outcomes(send(t.Context(), c.A, commands...)) {
		counts[outcome]++
	}
	assert.Equal(t, map[string]int{"reserve HELD": 600, "SOLD_OUT": 400}, counts)
}

func TestTheLargestReplyFitsAClientsDefaultLimit(t *testing.T) {
	t.Parallel()
	name, key := strings.Repeat("n", 62), strings.Repeat("k", 128)
	var tickets, basket []string
	for i := range 20 {
		tickets = append(tickets, fmt.Sprintf("{ticket_id: %s%02d, capacity: 10000}", name, i))
		basket = append(basket, fmt.Sprintf("%s%02d=10000", name, i))
	}
	c := harness.Start(t, "")
	c.EventID = name + "ev"
	c.A.Apply("tickets: [" + strings.Join(tickets, ",") + "]")
	require.Equal(t, "OK", c.A.Buy(key, key, strings.Join(basket, " ")))
	results := send(t.Context(), c.A,
		fmt.Sprintf(`return_tickets {event_id: %q reservation_id: %q return_id: "r" all: true}`, c.EventID, key))
	require.Equal(t, []string{"return_tickets RETURNED"}, outcomes(results))
	assert.Less(t, 1000*proto.Size(&pb.BatchResponse{Results: results}), 4<<20)
}

func TestAnUndecidedCommandCostsTheOthersNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(10))
	c.A.MustHold("stuck", "t=1")
	c.Proxy.Hold(t, dbtest.Every(tag.PurchaseRead).With("stuck"))
	commands := []string{about("confirm", "stuck", ""), about("cancel", "stuck", ""), hold("e", "free")}
	want := []string{status.FromContextError(context.DeadlineExceeded).Err().Error(), "NOT_RUN", "reserve HELD"}

	// On a busy machine, the reply may miss a short deadline, and the free command may not make it either.
	for timeout := time.Second; ; timeout *= 2 {
		require.Less(t, timeout, harness.Patience)
		var req pb.BatchRequest
		require.NoError(t, prototext.Unmarshal([]byte("commands {"+strings.Join(commands, "} commands {")+"}"), &req))
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		resp, _ := c.A.Stock.Batch(ctx, &req)
		cancel()
		if assert.ObjectsAreEqual(want, outcomes(resp.GetResults())) {
			break
		}
	}
	commands[0] += " timeout {nanos: 50000000}"
	assert.Equal(t, want, outcomes(send(t.Context(), c.A, commands...)), "with a timeout of its own")
	assert.Equal(t, harness.Held, c.B.Get("stuck").GetState())
}

func TestRateLimitsCountEachCommand(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica()
	r.Apply(harness.OneTicket(10))
	r.SetRateLimit(t.Context(), `limit_id: "buyers" methods: "Reserve" burst: 2`+harness.OncePerHour)
	results := send(t.Context(), r, hold("e", "o"), hold("e", "o"), hold("e", "o"), about("confirm", "o", ""))
	assert.Equal(t, []string{"reserve HELD", "reserve HELD", "RATE_LIMITED", "NOT_RUN"}, outcomes(results))
	details := status.FromProto(results[2].GetError()).Details()
	assert.Greater(t, details[len(details)-1].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(), time.Minute)
}

func TestRolesAreCheckedForEachCommand(t *testing.T) {
	t.Parallel()
	tokens := filepath.Join(t.TempDir(), "tokens")
	require.NoError(t, os.WriteFile(tokens, []byte("web reader s3cret-of-a-reader\nshop caller s3cret-of-a-caller\n"), 0o600))
	c := harness.Start(t, harness.OneTicket(10))
	r := c.Replica(func(cfg *server.Config) { cfg.TokensFile = tokens })
	as := func(role string) context.Context {
		return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer s3cret-of-a-"+role)
	}
	assert.Equal(t, []string{"PERMISSION_DENIED"}, outcomes(send(as("reader"), r, hold("e", "o"))))
	assert.Equal(t, []string{"reserve HELD"}, outcomes(send(as("caller"), r, hold("e", "o"))))
	_, err := r.Stock.Batch(as("stranger"), &pb.BatchRequest{})
	assert.Equal(t, "UNAUTHENTICATED", harness.Reason(err))
}
