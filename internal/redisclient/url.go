package redisclient

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// errBadURL replaces the parsers' own errors, which may quote a password.
var errBadURL = errors.New("the Redis URL is malformed: write redis://[USER:PASSWORD@]HOST:PORT[/DB], " +
	"redis+sentinel://HOST:PORT?master_name=NAME or redis+cluster://HOST:PORT, " +
	"with rediss for TLS and addr=HOST:PORT for each further node")

// The library logs each failed dial to standard error. The breaker reports an outage once instead.
var silenceLibrary = sync.OnceFunc(func() { redis.SetLogger(noLog{}) })

type noLog struct{}

func (noLog) Printf(context.Context, string, ...any) {}

// findMasterTimeout bounds a dial through Sentinel, which goes on in the background once its caller has
// given up. The library asks the sentinel that it knows twice, then all sentinels, and then connects,
// and each step may take a whole timeout. If the dial ran out of time sooner, the library would
// stay with a sentinel that hangs, and never learn of a new master.
const findMasterTimeout = 6 * timeout

// newClient parses a URL, and overrides the options that a fast failure depends on. By default the
// library repeats a command that timed out, ignores deadlines, and waits for seconds on a node that
// hangs while it looks for a master.
func newClient(text string, files TLSFiles, log *slog.Logger) (redis.UniversalClient, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errBadURL
	}
	silenceLibrary()
	var topology string
	u.Scheme, topology, _ = strings.Cut(u.Scheme, "+")
	switch topology {
	case "":
		return newNodeClient(u, files, log)
	case "sentinel":
		return newSentinelClient(u, files, log)
	case "cluster":
		return newClusterClient(u, files, log)
	}
	return nil, errBadURL
}

// These are the library's values for how often to retry a command, and to try a dial.
const never, once = -1, 1

func newNodeClient(u *url.URL, files TLSFiles, log *slog.Logger) (redis.UniversalClient, error) {
	o, err := redis.ParseURL(u.String())
	if err != nil {
		return nil, errBadURL
	}
	d, err := newDialer(o.TLSConfig, files, log)
	if err != nil {
		return nil, err
	}
	o.Dialer, o.DialerRetries, o.DialTimeout = d.dial, once, timeout
	o.MaxRetries, o.ContextTimeoutEnabled = never, true
	return redis.NewClient(o), nil
}

func newSentinelClient(u *url.URL, files TLSFiles, log *slog.Logger) (redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(u.String())
	if err != nil || o.MasterName == "" {
		return nil, errBadURL
	}
	d, err := newDialer(o.TLSConfig, files, log)
	if err != nil {
		return nil, err
	}
	o.Dialer, o.DialerRetries, o.DialTimeout = d.dial, once, findMasterTimeout
	o.MaxRetries, o.ContextTimeoutEnabled, o.ReadTimeout, o.WriteTimeout = never, true, timeout, timeout
	o.ReplicaOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
	return redis.NewFailoverClient(o), nil
}

func newClusterClient(u *url.URL, files TLSFiles, log *slog.Logger) (redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(u.String())
	if err != nil {
		return nil, errBadURL
	}
	d, err := newDialer(o.TLSConfig, files, log)
	if err != nil {
		return nil, err
	}
	o.Dialer, o.DialerRetries, o.DialTimeout = d.dial, once, timeout
	o.MaxRetries, o.ContextTimeoutEnabled, o.ReadTimeout, o.WriteTimeout = never, true, timeout, timeout
	o.ReadOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
	return redis.NewClusterClient(o), nil
}
