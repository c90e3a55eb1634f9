package redisclient

import (
	"context"
	"errors"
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

// newClient parses a URL, and overrides the options that a fast failure depends on. By default the
// library repeats a command that timed out, and ignores deadlines.
func newClient(text string) (redis.UniversalClient, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, errBadURL
	}
	silenceLibrary()
	var topology string
	u.Scheme, topology, _ = strings.Cut(u.Scheme, "+")
	const never, once = -1, 1
	switch topology {
	case "":
		if o, err := redis.ParseURL(u.String()); err == nil {
			o.MaxRetries, o.DialerRetries, o.DialTimeout, o.ContextTimeoutEnabled = never, once, timeout, true
			return redis.NewClient(o), nil
		}
	case "sentinel":
		if o, err := redis.ParseFailoverURL(u.String()); err == nil && o.MasterName != "" {
			o.MaxRetries, o.DialerRetries, o.DialTimeout, o.ContextTimeoutEnabled = never, once, timeout, true
			o.ReplicaOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
			return redis.NewFailoverClient(o), nil
		}
	case "cluster":
		if o, err := redis.ParseClusterURL(u.String()); err == nil {
			o.MaxRetries, o.DialerRetries, o.DialTimeout, o.ContextTimeoutEnabled = never, once, timeout, true
			o.ReadOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
			return redis.NewClusterClient(o), nil
		}
	}
	return nil, errBadURL
}
