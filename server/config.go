package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"
)

// Config says where a server finds its database, where it listens, and whom it
// lets in. Changes to the files that it names take effect without a restart.
type Config struct {
	// DSN is in go-sql-driver's form, or a mysql:// URL.
	DSN string
	// DSNFile names a file that holds the DSN, in place of DSN.
	DSNFile string
	// DatabasePasswordFile names a file that holds a password, which replaces the DSN's.
	DatabasePasswordFile string
	// DatabaseCA names a PEM file of authorities, one of which must have signed the database's
	// certificate. DatabaseServerName is the name in that certificate, if it is not the DSN's host.
	DatabaseCA, DatabaseServerName string
	// DatabaseCert and DatabaseKey name the PEM files of a client certificate for the database.
	DatabaseCert, DatabaseKey string
	// WaitForDatabase is how long [Start] waits for a database that can't be reached, or has not
	// been migrated yet. By default it fails at once.
	WaitForDatabase time.Duration

	// Listen is the gRPC address. The default is 127.0.0.1:50051.
	Listen string
	// HTTPListen is the address of the metrics, the probes and the live page. Empty means none.
	HTTPListen string
	// HTTPAPI lets the HTTP port answer every unary method in JSON.
	HTTPAPI bool
	// Profiler, if set, is served to admins under /debug/pprof/ on the HTTP port.
	Profiler http.Handler
	// MaxConnectionAge is how long a caller's gRPC connection takes new calls. The caller then connects
	// again, and so finds new replicas. The default is 5 minutes, and a negative age means no limit.
	MaxConnectionAge time.Duration
	// MaxConnections bounds the connections to the database. The default is 32.
	MaxConnections int
	// Redis is the URL of a Redis for hot tickets, shared caching and fleet-wide rate
	// limits. It is optional, and need not be up.
	Redis string
	// RedisCA names a PEM file of the authorities that sign the certificates of a rediss URL's nodes.
	// The default is the system's. RedisCert and RedisKey name a client certificate for those nodes.
	RedisCA, RedisCert, RedisKey string
	// FeedRetention is how long the change feed keeps a change: at least a second, and 72 hours by
	// default. If replicas differ, the shortest retention applies.
	FeedRetention time.Duration
	// AbandonedRetention is how long an order that expired, was cancelled or was rejected is kept: at least
	// a second. By default such orders are kept for ever, as sales always are.
	AbandonedRetention time.Duration
	// ExportStallTimeout is how long an export may wait for its reader to take the next page. The
	// default is a minute.
	ExportStallTimeout time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger

	// TLSCert and TLSKey name PEM files that put both ports behind TLS.
	TLSCert, TLSKey string
	// TLSClientCA names a PEM file of authorities, one of which must have signed each
	// client's certificate. Without TokensFile, every such client is an admin.
	TLSClientCA string
	// TokensFile names a file with lines of SERVICE ROLE CREDENTIAL.
	TokensFile string
	// Insecure lets the server listen on an address other than loopback although it has no TLS, or
	// has neither TLSClientCA nor TokensFile. Any of these that is set is still enforced.
	Insecure bool

	patience time.Duration // Tests set it, in place of defaultPatience.
}

func (cfg Config) check() error {
	switch {
	case cfg.FeedRetention != 0 && cfg.FeedRetention < time.Second:
		return fmt.Errorf("a feed retention of %s is too short; give at least 1s", cfg.FeedRetention)
	case cfg.AbandonedRetention != 0 && cfg.AbandonedRetention < time.Second:
		return fmt.Errorf("a retention of %s for abandoned orders is too short; give at least 1s", cfg.AbandonedRetention)
	case cfg.HTTPListen == "" && (cfg.HTTPAPI || cfg.Profiler != nil):
		return errors.New("the HTTP API and the profiler need the HTTP port; give --http-listen an address")
	}
	return nil
}
