package access_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

const (
	readerToken = "s3cret-of-a-reader"
	callerToken = "s3cret-of-a-caller"
	adminToken  = "s3cret-of-an-admin"
	wrongToken  = "s3cret-of-a-stranger"
	threeTokens = "web reader " + readerToken + "\nshop caller " + callerToken + "\nops admin " + adminToken + "\n"
)

func withTokensFile(path string) func(*server.Config) {
	return func(cfg *server.Config) { cfg.TokensFile, cfg.HTTPListen = path, "127.0.0.1:0" }
}

func withCertificate(own *certtest.Cert, clientCA string) func(*server.Config) {
	return func(cfg *server.Config) {
		cfg.TLSCert, cfg.TLSKey, cfg.TLSClientCA, cfg.HTTPListen = own.CertFile, own.KeyFile, clientCA, "127.0.0.1:0"
	}
}

func bearing(t *testing.T, token string, more ...string) context.Context {
	t.Helper()
	return metadata.AppendToOutgoingContext(t.Context(), append(more, "authorization", "Bearer "+token)...)
}

// callEmpty sends an empty request to a method of any kind, and reads the first answer.
func callEmpty(ctx context.Context, conn *grpc.ClientConn, method string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method)
	if err != nil {
		return err
	}
	_ = stream.SendMsg(&emptypb.Empty{}) // a refusal comes with the answer
	return stream.RecvMsg(&emptypb.Empty{})
}

// listOverTLS lists the events on a new connection.
func listOverTLS(ctx context.Context, r *harness.Replica, config *tls.Config) error {
	conn, err := grpc.NewClient(r.Server.Addr(), grpc.WithTransportCredentials(credentials.NewTLS(config)))
	if err != nil {
		return err
	}
	defer conn.Close()
	return callEmpty(ctx, conn, pb.AdminService_ListEvents_FullMethodName)
}

type metricsReply struct {
	code   int // 0 if there was no reply
	header http.Header
	body   string
}

func askForMetrics(t *testing.T, r *harness.Replica, config *tls.Config, adjust ...func(*http.Request)) metricsReply {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+r.Server.HTTPAddr()+"/metrics", nil)
	require.NoError(t, err)
	if config != nil {
		request.URL.Scheme = "https"
	}
	for _, f := range adjust {
		f(request)
	}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return metricsReply{body: err.Error()}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return metricsReply{response.StatusCode, response.Header, string(body)}
}

func authorization(value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set("Authorization", value) }
}

func TestRolesOfEveryCall(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(withTokensFile(certtest.File(t, threeTokens)))
	reads := []string{
		"GetAvailability", "GetReservation", "ListReservations", "WatchReservation", "WatchChanges", "GetEvent", "ListEvents",
		"BatchGetAvailability", "GetTotals", "GetSeats",
		"Batch", // Each of its commands is checked by itself.
	}

	for _, service := range []grpc.ServiceDesc{pb.StockService_ServiceDesc, pb.AdminService_ServiceDesc} {
		var names []string
		for _, m := range service.Methods {
			names = append(names, m.MethodName)
		}
		for _, s := range service.Streams {
			names = append(names, s.StreamName)
		}
		for _, name := range names {
			// Most of these requests are invalid too, which must not show.
			method := "/" + service.ServiceName + "/" + name
			for _, ctx := range []context.Context{t.Context(), bearing(t, wrongToken), bearing(t, "")} {
				err := callEmpty(ctx, r.Conn, method)
				assert.Equal(t, codes.Unauthenticated, status.Code(err), name)
				assert.Equal(t, "UNAUTHENTICATED", harness.Reason(err), name)
			}
			for token, allowed := range map[string]bool{
				readerToken: slices.Contains(reads, name),
				callerToken: slices.Contains(reads, name) || service.ServiceName == pb.StockService_ServiceDesc.ServiceName,
				adminToken:  true,
			} {
				want := []string{"PERMISSION_DENIED"}
				if allowed {
					want = []string{"OK", "INVALID_FIELD"}
				}
				assert.Contains(t, want, harness.Reason(callEmpty(bearing(t, token), r.Conn, method)), "%s with %s", name, token)
			}
		}
	}

	for _, method := range []string{grpc_health_v1.Health_Check_FullMethodName, grpc_health_v1.Health_Watch_FullMethodName} {
		require.NoError(t, callEmpty(t.Context(), r.Conn, method))
		require.NoError(t, callEmpty(bearing(t, wrongToken), r.Conn, method))
	}
}

func TestRevokedTokenEndsItsStream(t *testing.T) {
	t.Parallel()
	tokens := certtest.File(t, threeTokens)
	r := harness.New(t).Replica(withTokensFile(tokens))
	ask := func(stream grpc_reflection_v1.ServerReflection_ServerReflectionInfoClient) error {
		_ = stream.Send(&grpc_reflection_v1.ServerReflectionRequest{ // a refusal comes with the answer
			MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{},
		})
		_, err := stream.Recv()
		return err
	}
	open := func(token string) grpc_reflection_v1.ServerReflection_ServerReflectionInfoClient {
		ctx, cancel := context.WithTimeout(bearing(t, token), harness.Patience)
		t.Cleanup(cancel)
		stream, err := grpc_reflection_v1.NewServerReflectionClient(r.Conn).ServerReflectionInfo(ctx)
		require.NoError(t, err)
		return stream
	}
	revoked, kept := open(readerToken), open(adminToken)
	require.NoError(t, ask(revoked))
	require.NoError(t, ask(kept))
	require.Equal(t, "UNAUTHENTICATED", harness.Reason(ask(open(wrongToken))))

	certtest.Write(t, tokens, "ops admin "+adminToken+"\nnew reader "+wrongToken+"\n")
	_, err := revoked.Recv()
	assert.Equal(t, "UNAUTHENTICATED", harness.Reason(err))
	require.NoError(t, ask(kept))
	require.NoError(t, ask(open(wrongToken)))
}

func TestHistoryNamesTheAuthenticatedService(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(withTokensFile(certtest.File(t, threeTokens)))
	event := harness.Event(t, "{event_id: gig, tickets: [{ticket_id: a, capacity: 1}]}")
	_, err := r.Admin.ApplyEvent(bearing(t, adminToken, "stockshard-service", "shop"), &pb.ApplyEventRequest{Event: event})
	require.NoError(t, err)
	_, err = r.Admin.SetPaused(bearing(t, adminToken, "stockshard-actor-bin", "root"), &pb.SetPausedRequest{EventId: "gig", Paused: true})
	require.NoError(t, err)

	history, err := r.Admin.ListHistory(bearing(t, adminToken), &pb.ListHistoryRequest{EventId: "gig"})
	require.NoError(t, err)
	require.Len(t, history.GetEntries(), 2)
	assert.Equal(t, "ops at 127.0.0.1", history.GetEntries()[0].GetActor())
	assert.Equal(t, "root (ops at 127.0.0.1)", history.GetEntries()[1].GetActor())
}

func TestTLSIsRenewedWithoutARestart(t *testing.T) {
	t.Parallel()
	ca, next := certtest.NewCA(t), certtest.NewCA(t)
	own := ca.Issue("server")
	r := harness.New(t).Replica(withCertificate(own, ""))

	require.NoError(t, listOverTLS(t.Context(), r, ca.ClientConfig(nil)))
	assert.Equal(t, http.StatusOK, askForMetrics(t, r, ca.ClientConfig(nil)).code)
	assert.Equal(t, codes.Unavailable, status.Code(callEmpty(t.Context(), r.Conn, pb.AdminService_ListEvents_FullMethodName)), "clear text")
	assert.NotEqual(t, http.StatusOK, askForMetrics(t, r, nil).code, "clear text")

	renewed := next.Issue("server")
	certtest.Write(t, own.CertFile, renewed.CertPEM)
	certtest.Write(t, own.KeyFile, renewed.KeyPEM)
	require.Eventually(t, func() bool {
		return listOverTLS(t.Context(), r, next.ClientConfig(nil)) == nil
	}, harness.Patience, 100*time.Millisecond)
	assert.Equal(t, http.StatusOK, askForMetrics(t, r, next.ClientConfig(nil)).code)
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	ca, next := certtest.NewCA(t), certtest.NewCA(t)
	r := harness.New(t).Replica(
		withCertificate(ca.Issue("server"), ca.CertFile), withTokensFile(certtest.File(t, threeTokens+"desk reader cert:desk.example\n")))
	listed, unlisted := ca.ClientConfig(ca.Issue("desk.example")), ca.ClientConfig(ca.Issue("other.example"))
	foreign := ca.ClientConfig(next.Issue("desk.example"))

	require.NoError(t, listOverTLS(t.Context(), r, listed))
	assert.Equal(t, http.StatusOK, askForMetrics(t, r, listed).code)
	assert.Equal(t, "UNAUTHENTICATED", harness.Reason(listOverTLS(t.Context(), r, unlisted)))
	assert.Equal(t, http.StatusUnauthorized, askForMetrics(t, r, unlisted).code)
	require.NoError(t, listOverTLS(bearing(t, readerToken), r, unlisted))
	for _, config := range []*tls.Config{ca.ClientConfig(nil), foreign} {
		assert.Equal(t, codes.Unavailable, status.Code(listOverTLS(bearing(t, adminToken), r, config)))
		assert.Contains(t, []int{0, http.StatusUnauthorized}, askForMetrics(t, r, config, authorization("Bearer "+adminToken)).code)
	}

	certtest.Write(t, ca.CertFile, next.CertPEM)
	require.Eventually(t, func() bool { return listOverTLS(t.Context(), r, foreign) == nil }, harness.Patience, 100*time.Millisecond)
	require.Error(t, listOverTLS(t.Context(), r, listed))
}

func TestHTTPNeedsAReader(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(withTokensFile(certtest.File(t, threeTokens)))
	password := func(token string) func(*http.Request) { return func(r *http.Request) { r.SetBasicAuth("me", token) } }

	for _, adjust := range []func(*http.Request){
		authorization(""), authorization("Bearer " + wrongToken), authorization(readerToken), password(wrongToken),
	} {
		reply := askForMetrics(t, r, nil, adjust)
		assert.Equal(t, http.StatusUnauthorized, reply.code)
		assert.Contains(t, reply.header.Get("WWW-Authenticate"), "Basic realm", "which makes a browser ask")
		assert.NotContains(t, reply.body, "go_goroutines")
	}
	for _, adjust := range []func(*http.Request){authorization("bearer " + readerToken), password(adminToken)} {
		assert.Contains(t, askForMetrics(t, r, nil, adjust, func(r *http.Request) { r.Host = "proxy.example" }).body, "go_goroutines")
	}
}

func TestOpenHTTPPortRefusesForeignNames(t *testing.T) {
	t.Parallel()
	// Insecure is given for the other port's sake, and must not open this one.
	r := harness.New(t).Replica(func(cfg *server.Config) { cfg.HTTPListen, cfg.Insecure = "127.0.0.1:0", true })
	for host, want := range map[string]int{
		"127.0.0.1:9464": http.StatusOK, "LocalHost:80": http.StatusOK, "localhost": http.StatusOK, "[::1]:9464": http.StatusOK,
		"site.example:9464": http.StatusMisdirectedRequest, "localhost.example": http.StatusMisdirectedRequest,
		"127.0.0.1.example": http.StatusMisdirectedRequest,
	} {
		assert.Equal(t, want, askForMetrics(t, r, nil, func(r *http.Request) { r.Host = host }).code, host)
	}
}

// With no DSN, a start that passes the check fails before it listens.
func TestExposedAddressNeedsCredentials(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	own, tokens := ca.Issue("server"), certtest.File(t, threeTokens)
	for _, c := range []struct {
		cfg  server.Config
		want string
	}{
		{server.Config{Listen: ":0"}, "serve gRPC: :0 is not a loopback address"},
		{server.Config{Listen: "0.0.0.0:0", TLSCert: own.CertFile, TLSKey: own.KeyFile}, "anyone who reaches it"},
		{server.Config{Listen: "[::]:0", TokensFile: tokens}, "clear text"},
		{server.Config{HTTPListen: ":0"}, "serve HTTP: :0 is not a loopback address"},
		{server.Config{HTTPListen: ":0", TokensFile: tokens}, "clear text"},
		{server.Config{Listen: "localhost:0", HTTPListen: "[::1]:0"}, "no DSN"},
		{server.Config{Listen: ":0", HTTPListen: ":0", Insecure: true}, "no DSN"},
		{server.Config{Listen: ":0", HTTPListen: ":0", TLSCert: own.CertFile, TLSKey: own.KeyFile, TokensFile: tokens}, "no DSN"},
	} {
		c.cfg.Logger = slog.New(slog.DiscardHandler)
		_, err := server.Start(t.Context(), c.cfg)
		require.ErrorContains(t, err, c.want, "%+v", c.cfg)
	}
}

func TestSecretsStayOutOfLogsAndErrors(t *testing.T) {
	t.Parallel()
	out, err := os.OpenFile(certtest.File(t, ""), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	t.Cleanup(func() { out.Close() })
	logger := slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: slog.LevelDebug}))
	tokens := certtest.File(t, threeTokens)
	c := harness.New(t)
	r := c.Replica(withTokensFile(tokens), func(cfg *server.Config) { cfg.Logger = logger })

	for _, value := range []string{
		"Bearer " + adminToken, "Bearer " + readerToken, "Bearer " + wrongToken, "Basic " + adminToken, adminToken,
	} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", value)
		for _, method := range []string{pb.StockService_Reserve_FullMethodName, pb.AdminService_ExportReservations_FullMethodName} {
			fmt.Fprintln(out, status.Convert(callEmpty(ctx, r.Conn, method)).Proto())
		}
		fmt.Fprintln(out, askForMetrics(t, r, nil, authorization(value)))
	}
	dsn, err := mysql.ParseDSN(c.DSN)
	require.NoError(t, err)
	dsn.User, dsn.Passwd = "nobody", "s3cret"
	_, err = server.Start(t.Context(), server.Config{DSN: dsn.FormatDSN(), Listen: "127.0.0.1:0", Logger: logger})
	fmt.Fprintln(out, err)

	certtest.Write(t, tokens, threeTokens+"shop "+wrongToken+" caller\n")
	var written []byte
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		written, err = os.ReadFile(out.Name())
		require.NoError(t, err)
		assert.Contains(t, string(written), "line 4: the role")
	}, harness.Patience, 50*time.Millisecond)
	for _, want := range []string{"finished call", "PERMISSION_DENIED", "connect to the database"} {
		assert.Contains(t, string(written), want)
	}
	assert.NotContains(t, string(written), "s3cret")
}
