package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/resolver"

	"github.com/stockshard/stockshard/internal/wait"
)

const (
	scheme = "stockshard"

	lookupTimeout     = 10 * time.Second
	minLookupInterval = time.Second
	maxLookupInterval = 30 * time.Second
)

// target is one entry of Config.Addrs.
type target struct{ host, port string }

func parseTargets(addrs []string) ([]target, error) {
	if len(addrs) == 0 {
		return nil, errors.New("no address: give at least one host:port")
	}
	targets := make([]target, len(addrs))
	for i, addr := range addrs {
		host, port, splitErr := net.SplitHostPort(strings.TrimSpace(addr))
		number, portErr := strconv.ParseUint(port, 10, 16)
		if splitErr != nil || portErr != nil || number == 0 || strings.ContainsAny(host, "/@, ") {
			return nil, fmt.Errorf("the address %q is not one host:port, such as 127.0.0.1:50051", addr)
		}
		if host == "" {
			host = "localhost"
		}
		targets[i] = target{host, port}
	}
	return targets, nil
}

func (t target) String() string { return net.JoinHostPort(t.host, t.port) }

func (t target) isLoopback() bool {
	ip, err := netip.ParseAddr(t.host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(t.host, "localhost")
}

type lookupFunc func(ctx context.Context, host string) ([]string, error)

// resolverBuilder resolves a list of names. gRPC's DNS resolver takes only one name, never notices
// a replica that was added, and waits 30 s to notice one that has moved.
type resolverBuilder struct {
	targets []target
	lookup  lookupFunc
}

func (*resolverBuilder) Scheme() string { return scheme }

func (b *resolverBuilder) Build(_ resolver.Target, conn resolver.ClientConn, _ resolver.BuildOptions) (resolver.Resolver, error) {
	ctx, stop := context.WithCancel(context.Background())
	r := &nameResolver{
		resolverBuilder: b,
		conn:            conn,
		ips:             make([][]string, len(b.targets)),
		wake:            make(chan struct{}, 1),
		stop:            stop,
	}
	r.running.Go(func() { r.run(ctx) })
	return r, nil
}

type nameResolver struct {
	*resolverBuilder
	conn    resolver.ClientConn
	ips     [][]string // the last good answer per target, kept while DNS is down
	wake    chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

// ResolveNow is gRPC's hint that a connection failed.
func (r *nameResolver) ResolveNow(resolver.ResolveNowOptions) {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *nameResolver) Close() {
	r.stop()
	r.running.Wait()
}

func (r *nameResolver) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := r.resolve(ctx)
		wait.For(ctx, minLookupInterval)
		if err == nil {
			select {
			case <-r.wake:
			case <-time.After(maxLookupInterval):
			case <-ctx.Done():
			}
		}
	}
}

func (r *nameResolver) resolve(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	errs := make([]error, len(r.targets))
	var lookups sync.WaitGroup
	for i, t := range r.targets {
		lookups.Go(func() {
			var ips []string
			if ips, errs[i] = r.lookup(ctx, t.host); errs[i] == nil {
				r.ips[i] = ips
			}
		})
	}
	lookups.Wait()
	err := errors.Join(errs...)

	var state resolver.State
	for i, t := range r.targets {
		for _, ip := range r.ips[i] {
			// Certificates are checked against the name, not what it resolved to.
			state.Addresses = append(state.Addresses, resolver.Address{Addr: net.JoinHostPort(ip, t.port), ServerName: t.String()})
		}
	}
	if len(state.Addresses) == 0 && err != nil {
		r.conn.ReportError(err)
		return err
	}
	return errors.Join(err, r.conn.UpdateState(state))
}
