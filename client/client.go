// Package client calls a stockshard service from Go.
//
// A [Client] balances over the healthy replicas and repeats a failed call with
// the same ids, so nothing is taken twice. A call that writes ends in one of
// three ways:
//
//   - No error: it is committed, unless [Client.Submit] says ACCEPTED.
//   - An error that matches [ErrOutcomeUnknown]: it may have committed, or may
//     yet. Repeat it until it succeeds, or abandon the order with
//     [Client.Cancel] and AllowMissing.
//   - Any other error: no attempt of this call can still take effect.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	defaultAttemptTimeout = 5 * time.Second
	defaultMaxAttempts    = 10

	// A large event, or a full page of baskets, can exceed gRPC's default of 4 MiB.
	maxReplyBytes = 64 << 20

	serviceHeader = "stockshard-service"
)

// Config says where the service is and how to call it. Only Addrs is required.
type Config struct {
	// Addrs lists the replicas as host:port. A DNS name stands for all of its
	// addresses, and is looked up again as they change.
	Addrs []string

	// TLS secures the connections. Nil means clear text.
	TLS *tls.Config

	// Token is sent with each call as a bearer token.
	Token string

	// AllowCleartextToken lets Token leave this machine without TLS, for
	// networks that encrypt by other means.
	AllowCleartextToken bool

	// Service names this caller for rate limits, on a server without credentials. A server with
	// credentials takes the name from the token or certificate instead.
	Service string

	// Actor names the person behind administrative changes in an event's history.
	Actor string

	// AttemptTimeout is how long one replica gets before the call moves on to
	// another. The default is 5 s. A short deadline shortens it.
	AttemptTimeout time.Duration

	// MaxAttempts caps the attempts of one call. The default is 10, which
	// outlasts about 5 s without any replica. 1 turns retries off.
	MaxAttempts int

	// DisablePacking sends each call by itself. Otherwise, when many calls of one method and event are
	// in flight, further ones are packed into a Batch, which costs both sides less.
	DisablePacking bool
}

// Client calls the service. It is safe for concurrent use: make one and share it.
type Client struct {
	conn           *grpc.ClientConn
	stock          stockshardv1.StockServiceClient
	admin          *Admin
	addrs          string
	attemptTimeout time.Duration
	maxAttempts    int
}

// New checks cfg and returns a client, which connects on its first call.
func New(cfg Config) (*Client, error) {
	c, err := newClient(cfg, net.DefaultResolver.LookupHost)
	if err != nil {
		return nil, fmt.Errorf("stockshard client: %w", err)
	}
	return c, nil
}

func newClient(cfg Config, lookup lookupFunc) (*Client, error) {
	targets, err := parseTargets(cfg.Addrs)
	if err != nil {
		return nil, err
	}
	if cfg.AttemptTimeout < 0 || cfg.MaxAttempts < 0 {
		return nil, errors.New("AttemptTimeout and MaxAttempts can't be negative")
	}
	opts, err := cfg.securityOptions(targets)
	if err != nil {
		return nil, err
	}
	if cfg.Service != "" {
		if !isPrintableASCII(cfg.Service) {
			return nil, fmt.Errorf("the service's name %q may hold only printable ASCII, and no space", cfg.Service)
		}
		opts = append(opts, grpc.WithPerRPCCredentials(callHeaders{serviceHeader: cfg.Service}))
	}
	lookup, proxyOpts := obeyNoProxy(targets, lookup)
	opts = append(opts, proxyOpts...)
	opts = append(opts,
		grpc.WithResolvers(&resolverBuilder{targets: targets, lookup: lookup}),
		grpc.WithDefaultServiceConfig(serviceConfig),
		// gRPC's own retries would hide that an attempt's outcome is unknown.
		grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 20 * time.Second, Timeout: 10 * time.Second}),
		// By default gRPC waits up to 2 minutes to reconnect. By then, a rolling restart would have
		// stopped the other replicas too.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 10 * time.Second,
		}),
	)
	conn, err := grpc.NewClient(scheme+":///replicas", opts...)
	if err != nil {
		return nil, err
	}

	c := &Client{
		conn:           conn,
		stock:          stockshardv1.NewStockServiceClient(conn),
		addrs:          strings.Join(cfg.Addrs, ", "),
		attemptTimeout: cmp.Or(cfg.AttemptTimeout, defaultAttemptTimeout),
		maxAttempts:    cmp.Or(cfg.MaxAttempts, defaultMaxAttempts),
	}
	if !cfg.DisablePacking {
		c.stock = packedStock{c.stock, &packer{conn: conn, stock: c.stock, flows: make(map[kind]*flow)}}
	}
	c.admin = &Admin{client: c, rpc: stockshardv1.NewAdminServiceClient(conn), actor: cfg.Actor}
	return c, nil
}

// Admin returns the calls that set up and look after sales.
func (c *Client) Admin() *Admin { return c.admin }

// Close ends the connections, and with them any calls in flight.
func (c *Client) Close() error { return c.conn.Close() }

func (cfg Config) securityOptions(targets []target) ([]grpc.DialOption, error) {
	opts := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}
	if cfg.TLS != nil {
		opts[0] = grpc.WithTransportCredentials(credentials.NewTLS(cfg.TLS))
		if cfg.TLS.ServerName != "" {
			opts = append(opts, grpc.WithAuthority(cfg.TLS.ServerName))
		}
	}
	if cfg.Token == "" {
		return opts, nil
	}

	if !isPrintableASCII(cfg.Token) {
		return nil, errors.New("the token may hold only printable ASCII: look for a space or a line break in it")
	}
	if cfg.TLS == nil && !cfg.AllowCleartextToken {
		for _, t := range targets {
			if !t.isLoopback() {
				return nil, fmt.Errorf("the token would travel to %s in clear text: set TLS, or AllowCleartextToken", t)
			}
		}
	}
	return append(opts, grpc.WithPerRPCCredentials(callHeaders{"authorization": "Bearer " + cfg.Token})), nil
}

func isPrintableASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// callHeaders are sent with every call.
type callHeaders map[string]string

func (h callHeaders) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}

// RequireTransportSecurity is false because securityOptions has already checked whether the token
// may be sent.
func (callHeaders) RequireTransportSecurity() bool { return false }
