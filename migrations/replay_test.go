package migrations_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	"github.com/stockshard/stockshard/server"
)

// A call is one line of a fixture's calls, and so a stored format.
type call struct {
	Time    time.Time       `json:"time"`   // by the database's clock
	Method  string          `json:"method"` // such as StockService.Reserve
	Request json.RawMessage `json:"request"`
	// Awaited means that the answer follows from work in the background.
	Awaited bool              `json:"awaited,omitempty"`
	Reason  string            `json:"reason"`
	Answers []json.RawMessage `json:"answers,omitempty"`
}

// replay makes recorded calls again, at their own times, and wants the same answers.
func replay(t *testing.T, dsn, calls string) {
	t.Helper()
	var r *replica
	for i, line := range strings.Split(strings.TrimSpace(calls), "\n") {
		var want call
		require.NoError(t, json.Unmarshal([]byte(line), &want))
		if r == nil {
			r = start(t, server.Config{DSN: dsn}, want.Time)
		}
		r.proxy.SetClock(want.Time)

		where := fmt.Sprintf("%s:%d: %s %s", callsFile, i+1, want.Method, want.Request)
		check := func(t require.TestingT) {
			answers, err := r.send(want.Method, want.Request, len(want.Answers))
			require.Equal(t, want.Reason, harness.Reason(err), where)
			require.Empty(t, difference(t, want.Answers, answers), where)
		}
		if want.Awaited {
			require.EventuallyWithT(t, func(t *assert.CollectT) { check(t) }, harness.Patience, 10*time.Millisecond)
		} else {
			check(t)
		}
	}
}

// unpromised are the fields whose values may differ: advice, estimates and opaque
// text. The fixtures' requests show that an old cursor or token is still read.
var unpromised = map[string]bool{
	"advice": true, "advised_shard_count": true, "place_in_line": true, "cursor": true, "next_page_token": true,
}

// difference ignores the fields that were added since the answers were recorded.
func difference(t require.TestingT, recorded, answers []json.RawMessage) string {
	decode := func(messages []json.RawMessage) (values []any) {
		text, err := json.Marshal(messages)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &values))
		return values
	}
	return cmp.Diff(decode(recorded), decode(answers), cmpopts.EquateEmpty(), cmp.FilterPath(func(path cmp.Path) bool {
		field, ok := path.Last().(cmp.MapIndex)
		if !ok {
			return false
		}
		then, _ := field.Values()
		return !then.IsValid() || unpromised[field.Key().String()]
	}, cmp.Ignore()))
}

// A replica is a server whose database's clock stands still.
type replica struct {
	t      *testing.T
	proxy  *dbtest.Proxy
	server *server.Server
	conn   *grpc.ClientConn
}

func start(t *testing.T, cfg server.Config, now time.Time) *replica {
	t.Helper()
	r := &replica{t: t, proxy: dbtest.NewProxy(t, cfg.DSN)}
	r.proxy.SetClock(now)
	cfg.DSN, cfg.Listen = r.proxy.DSN(), "127.0.0.1:0"
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	var err error
	r.server, err = server.Start(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(r.stop)
	r.conn, err = grpc.NewClient(r.server.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { r.conn.Close() })
	return r
}

func (r *replica) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	assert.NoError(r.t, r.server.Stop(ctx))
}

// send calls a method in JSON, and returns its answer, or the first count of a stream.
func (r *replica) send(name string, request []byte, count int) (answers []json.RawMessage, _ error) {
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName("stockshard.v1." + name))
	if err != nil {
		return nil, err
	}
	method := found.(protoreflect.MethodDescriptor)
	in, out := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	if err := protojson.Unmarshal(request, in); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(r.t.Context(), harness.Patience)
	defer cancel()
	path := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
	stream, err := r.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: method.IsStreamingServer()}, path)
	if err != nil {
		return nil, err
	}
	if err := stream.SendMsg(in); err != nil {
		return nil, err
	}
	for range max(count, 1) {
		if err := stream.RecvMsg(out); err != nil {
			return answers, err
		}
		answer, err := protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal(out)
		if err != nil {
			return answers, err
		}
		answers = append(answers, answer)
	}
	return answers, nil
}
