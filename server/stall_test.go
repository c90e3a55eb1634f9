package server_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

const shortPatience = time.Second

var impatient = server.WithPatience(shortPatience)

// say opens a connection, and sends text on it.
func say(t *testing.T, addr, text string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

func TestSilentConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	c, ca := harness.New(t), certtest.NewCA(t)
	cert := ca.Issue("server", "localhost")
	plain := c.Replica(impatient, harness.WithHTTP).Server
	secure := c.Replica(impatient, harness.WithHTTP,
		func(cfg *server.Config) { cfg.TLSCert, cfg.TLSKey = cert.CertFile, cert.KeyFile }).Server

	config := ca.ClientConfig(nil)
	config.ServerName, config.NextProtos = "localhost", []string{"h2"}
	const post = "POST /metrics HTTP/1.1\r\nHost: localhost\r\n"
	for name, conn := range map[string]net.Conn{
		"gRPC, nothing":         say(t, plain.Addr(), ""),
		"gRPC, half a preface":  say(t, plain.Addr(), "PRI * HTTP/2.0\r\n"),
		"gRPC, no TLS":          say(t, secure.Addr(), ""),
		"gRPC, half of TLS":     say(t, secure.Addr(), "\x16\x03\x01"),
		"HTTP, no TLS":          say(t, secure.HTTPAddr(), ""),
		"HTTP, half the header": say(t, plain.HTTPAddr(), post),
		"HTTP, no body":         say(t, plain.HTTPAddr(), post+"Content-Length: 10\r\n\r\n"),
		"HTTP, no chunk":        say(t, plain.HTTPAddr(), post+"Transfer-Encoding: chunked\r\n\r\n"),
	} {
		_, err := io.ReadAll(conn)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded, name)
	}
	_, err := io.ReadAll(tls.Client(say(t, secure.Addr(), ""), config))
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "gRPC, nothing after TLS")
}

func TestUnreadHTTPReplyIsGivenUp(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(server.WithPatience(shortPatience/3), harness.WithHTTP)
	conn := say(t, r.Server.HTTPAddr(), "")

	// The replies fill the buffers, and then the requests do. Only the server's close ends the last write.
	var err error
	for err == nil {
		_, err = io.WriteString(conn, strings.Repeat("GET /live/page.js HTTP/1.1\r\nHost: localhost\r\n\r\n", 1000))
	}
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestSilentCallersDontHoldUpAStop(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(impatient, harness.WithHTTP)
	say(t, r.Server.Addr(), "")
	say(t, r.Server.HTTPAddr(), "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n")
	_, err := r.Conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, pb.AdminService_ExportReservations_FullMethodName)
	require.NoError(t, err)
	r.AwaitHealth("SERVING") // By now the replica has seen the others.

	require.NoError(t, harness.Receive(t, harness.Go(func() error { return r.Server.Stop(t.Context()) })))
}

func TestCallWithoutARequestEnds(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(impatient)
	for _, method := range []string{pb.StockService_Reserve_FullMethodName, pb.StockService_WatchChanges_FullMethodName} {
		stream, err := r.Conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, method)
		require.NoError(t, err)
		err = harness.Receive(t, harness.Go(func() error { return stream.RecvMsg(new(pb.ReserveResponse)) }))
		assert.Equal(t, codes.DeadlineExceeded, status.Code(err), method)
	}
}

func TestCallWithARequestMayTakeLong(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica(impatient)
	r.Apply(harness.OneTicket(1))
	finish := c.Decided(func() string { return r.Buy("a", "ann", "t=1") })
	time.Sleep(2 * shortPatience)
	assert.Equal(t, "OK", finish())
}

func TestUnreadStreamGivesWayOnlyWhenThereIsNoRoom(t *testing.T) {
	t.Parallel()
	const (
		orders     = 1000 // They have 400 bytes each, against a window of 64 KiB.
		maxReaders = 500
	)
	r := harness.New(t).Replica(impatient)
	r.Apply(harness.OneTicket(orders))
	r.On("quiet").Apply("{event_id: quiet, tickets: [{ticket_id: t, capacity: 1}]}")
	r.On("quiet").MustHold("a", "t=1")
	require.Equal(t, map[string]int{"OK": orders}, harness.RushGently(orders, func(i int) string {
		id := fmt.Sprint(strings.Repeat("o", 115), i)
		return r.Hold(id, id, "t=1")
	}))

	conn, err := grpc.NewClient(r.Server.Addr(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	require.NoError(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	defer cancel()
	open := func(eventID string) (pb.StockService_WatchChangesClient, error) {
		stream, err := pb.NewStockServiceClient(conn).WatchChanges(ctx, &pb.WatchChangesRequest{EventId: eventID})
		if err == nil {
			_, err = stream.Recv()
		}
		return stream, err
	}
	readRest := func(stream pb.StockService_WatchChangesClient) (err error) {
		for i := 1; i < orders && err == nil; i++ {
			_, err = stream.Recv()
		}
		return err
	}
	slow, err := open("e")
	require.NoError(t, err)
	stalled, err := open("e")
	require.NoError(t, err)

	time.Sleep(2 * shortPatience)
	require.NoError(t, readRest(slow), "while there is room, a reader may pause")

	require.Equal(t, map[string]int{"OK": maxReaders - 2}, harness.Rush(maxReaders-2, func(int) string {
		_, err := open("quiet")
		return harness.Reason(err)
	}))
	harness.Await(t, "room for another reader", func() bool {
		_, err := open("quiet")
		return err == nil
	})
	assert.Equal(t, codes.DeadlineExceeded, status.Code(readRest(stalled)), "clients reconnect after this code")

	r.MustCancel(fmt.Sprint(strings.Repeat("o", 115), 0))
	_, err = slow.Recv()
	require.NoError(t, err, "a reader that keeps up stays")
}
