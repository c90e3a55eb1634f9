package client

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"google.golang.org/grpc"
)

// obeyNoProxy returns the lookup and the options with which the names in NO_PROXY are reached
// directly. By itself gRPC matches NO_PROXY only against the addresses that the names resolve to.
func obeyNoProxy(targets []target, lookup lookupFunc) (lookupFunc, []grpc.DialOption) {
	if !slices.ContainsFunc(targets, target.isProxied) {
		return lookup, []grpc.DialOption{grpc.WithNoProxy()}
	}
	// The proxy can't be turned off for some addresses alone. So a name that must avoid it goes to
	// gRPC unresolved, at the cost of one connection for all of that name's addresses.
	return func(ctx context.Context, host string) ([]string, error) {
		if slices.ContainsFunc(targets, func(t target) bool { return t.host == host && !t.isProxied() }) {
			return []string{host}, nil
		}
		return lookup(ctx, host)
	}, nil
}

// isProxied reports whether the environment names a proxy for t. If the setting is invalid, gRPC is
// left to report that.
func (t target) isProxied() bool {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: "https", Host: t.String()}})
	return proxy != nil || err != nil
}
