package client

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

// callUntil makes calls, which must all succeed, until done.
func callUntil(t *testing.T, c *Client, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !done() {
		require.NoError(t, reserve(ctx, c))
	}
}

func allReached(replicas ...*scripted) func() bool {
	return func() bool {
		for _, replica := range replicas {
			if len(replica.seen()) == 0 {
				return false
			}
		}
		return true
	}
}

func TestCallsTakeTurns(t *testing.T) {
	t.Parallel()
	replicas := []*scripted{script(t, held), script(t, held), script(t, held)}
	c := connect(t, Config{}, replicas...)
	callUntil(t, c, allReached(replicas...))

	var before []int
	for _, replica := range replicas {
		before = append(before, len(replica.seen()))
	}
	for range 30 {
		require.NoError(t, reserve(t.Context(), c))
	}
	for i, replica := range replicas {
		assert.Len(t, replica.seen(), before[i]+10)
	}
}

func TestUnhealthyReplicaGetsNoCalls(t *testing.T) {
	t.Parallel()
	sick, well := script(t, held), script(t, held)
	sick.health.Shutdown()
	c := connect(t, Config{}, sick, well)

	callUntil(t, c, func() bool { return len(well.seen()) == 50 })
	assert.Empty(t, sick.seen())

	sick.health.Resume()
	callUntil(t, c, allReached(sick))
}

func TestUnhealthyFleetIsNamed(t *testing.T) {
	t.Parallel()
	a, b := script(t, held), script(t, held)
	a.health.Shutdown()
	b.health.Shutdown()

	err := reserve(t.Context(), connect(t, Config{MaxAttempts: 2}, a, b))

	assert.Equal(t, []error{ErrNoServer}, matches(err), "nothing was sent, so the outcome is known")
	assert.Equal(t, codes.Unavailable, status.Code(err))
	require.ErrorContains(t, err, a.addr+", "+b.addr)
	require.ErrorContains(t, err, "NOT_SERVING")
}

func TestReplicaThatDiesInACallLeavesItUnknown(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{})
	replica := script(t, func(stream grpc.ServerStream) error {
		close(arrived)
		return freeze(stream)
	})
	go func() {
		<-arrived
		replica.server.Stop()
	}()

	err := reserve(t.Context(), connect(t, Config{MaxAttempts: 3}, replica))

	assert.Equal(t, []error{ErrOutcomeUnknown}, matches(err))
}

func TestRetryAvoidsTheFrozenReplica(t *testing.T) {
	t.Parallel()
	frozen, well := script(t, held, freeze), script(t, held)
	c := connect(t, Config{AttemptTimeout: 2 * time.Second, MaxAttempts: 2}, frozen, well)
	callUntil(t, c, allReached(frozen, well))

	var callers errgroup.Group
	for range 40 { // So many are packed, and a packed call too must know where it went.
		callers.Go(func() error { return reserve(t.Context(), c) })
	}

	require.NoError(t, callers.Wait())
	assert.Greater(t, len(frozen.seen()), 1)
}

func TestNameStandsForAllItsAddresses(t *testing.T) {
	t.Parallel()
	a, b, c := script(t, held), script(t, held), script(t, held)
	port := func(replica *scripted) string {
		_, port, err := net.SplitHostPort(replica.addr)
		require.NoError(t, err)
		return port
	}
	// A name's addresses share a port, so the same replica listens on IPv4 and
	// on its IPv6 spelling, which needs no second loopback address.
	var published atomic.Bool
	lookup := func(_ context.Context, host string) ([]string, error) {
		switch {
		case host == "pair.test":
			return []string{"127.0.0.1", "::ffff:127.0.0.1"}, nil
		case host == "single.test", published.Load():
			return []string{"127.0.0.1"}, nil
		default:
			return nil, errors.New("no such host")
		}
	}
	client, err := newClient(Config{Addrs: []string{"pair.test:" + port(a), "single.test:" + port(b), "late.test:" + port(c)}}, lookup)
	require.NoError(t, err)
	defer client.Close()

	callUntil(t, client, func() bool { return len(b.seen()) > 20 && len(a.seen()) > len(b.seen())*3/2 })
	assert.Empty(t, c.seen())

	published.Store(true)
	callUntil(t, client, allReached(c))
}

func TestUnknownNameIsNamed(t *testing.T) {
	t.Parallel()
	c, err := newClient(Config{Addrs: []string{"typo.test:50051"}, MaxAttempts: 1}, func(context.Context, string) ([]string, error) {
		return nil, errors.New("no such host")
	})
	require.NoError(t, err)
	defer c.Close()

	err = reserve(t.Context(), c)

	require.ErrorIs(t, err, ErrNoServer)
	require.ErrorContains(t, err, "no such host")
}

func TestTLSChecksTheName(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"stock.test"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	certificate, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)

	creds := credentials.NewServerTLSFromCert(&tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private})
	replica := scriptAt(t, "127.0.0.1:0", []grpc.ServerOption{grpc.Creds(creds)}, held)
	ip, port, err := net.SplitHostPort(replica.addr)
	require.NoError(t, err)

	call := func(host, serverName string) error {
		cfg := Config{
			Addrs: []string{host + ":" + port}, TLS: &tls.Config{RootCAs: roots, ServerName: serverName}, Token: "s3cret", MaxAttempts: 1,
		}
		c, err := newClient(cfg, func(context.Context, string) ([]string, error) { return []string{ip}, nil })
		require.NoError(t, err)
		defer c.Close()
		return reserve(t.Context(), c)
	}
	require.NoError(t, call("stock.test", ""))
	require.NoError(t, call(ip, "stock.test"))
	require.ErrorContains(t, call("other.test", ""), "certificate is valid for stock.test")
	assert.Len(t, replica.seen(), 2)
}

func TestTokenAndNamesAreSent(t *testing.T) {
	t.Parallel()
	replica := script(t, held)
	c := connect(t, Config{Token: "s3cret", Service: "shop", Actor: "opérateur"}, replica)

	require.NoError(t, withAdmin((*Admin).DeleteEvent, nil)(t.Context(), c))

	header := replica.seen()[0].header
	assert.Equal(t, []string{"Bearer s3cret"}, header.Get("authorization"))
	assert.Equal(t, []string{"shop"}, header.Get("stockshard-service"))
	assert.Equal(t, []string{"opérateur"}, header.Get("stockshard-actor-bin"))
}

// New connects to nothing, so these addresses are never dialled.
func TestConfigIsChecked(t *testing.T) {
	t.Parallel()
	local, remote := []string{"127.0.0.1:1", "[::1]:1", "localhost:1", ":1"}, []string{"127.0.0.1:1", "stock.test:1"}
	for name, tc := range map[string]struct {
		cfg  Config
		want string
	}{
		"no address":            {Config{}, "no address"},
		"no port":               {Config{Addrs: []string{"stock.test"}}, `"stock.test" is not one host:port`},
		"a URL":                 {Config{Addrs: []string{"dns:///stock.test:1"}}, "is not one host:port"},
		"a list in one string":  {Config{Addrs: []string{"a,b:1"}}, "is not one host:port"},
		"negative attempts":     {Config{Addrs: local, MaxAttempts: -1}, "negative"},
		"service with a space":  {Config{Addrs: local, Service: "a b"}, "no space"},
		"token with a newline":  {Config{Addrs: local, Token: "s3cret\n"}, "line break"},
		"token in clear text":   {Config{Addrs: remote, Token: "s3cret"}, "stock.test:1 in clear text"},
		"token on loopback":     {Config{Addrs: local, Token: "s3cret"}, ""},
		"token under TLS":       {Config{Addrs: remote, Token: "s3cret", TLS: &tls.Config{}}, ""},
		"clear text as allowed": {Config{Addrs: remote, Token: "s3cret", AllowCleartextToken: true}, ""},
	} {
		c, err := New(tc.cfg)
		if tc.want == "" {
			require.NoError(t, err, name)
			require.NoError(t, c.Close())
			continue
		}
		require.ErrorContains(t, err, tc.want, name)
		assert.NotContains(t, err.Error(), "s3cret", name)
	}
}
