// Package hot takes orders for hot tickets in Redis, and writes them to MySQL afterwards. It
// is a layer in front of purchases and queries, which a replica has only if it has a Redis.
//
// Redis only advises. Nothing here can sell or refuse an order, so losing any of its
// data, or all of it, breaks no guarantee. A missing key means "ask MySQL", never zero.
package hot

import (
	"crypto/rand"
	"log/slog"
	"sync"

	"github.com/stockshard/stockshard/internal/admin"
	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/purchase"
	"github.com/stockshard/stockshard/internal/query"
	"github.com/stockshard/stockshard/internal/redisclient"
	"github.com/stockshard/stockshard/internal/store"
)

// Config is what a [Layer] is made of.
type Config struct {
	Redis *redisclient.Client

	// The layer passes any call that Redis doesn't answer on to these.
	Purchases    *purchase.Path
	Reservations *query.Reservations
	Admin        *admin.Service

	Store   *store.Store
	Catalog *catalog.Catalog
	Metrics *metrics.Metrics
	Jobs    *background.Group
	Log     *slog.Logger
}

// A Layer wraps the purchase path, the reservation queries and the admin service, with methods of
// the same names as theirs. It is safe for concurrent use.
type Layer struct {
	redis        *scripts
	purchases    *purchase.Path
	reservations *query.Reservations
	admin        *admin.Service
	store        *store.Store
	catalog      *catalog.Catalog
	metrics      *metrics.Metrics
	jobs         *background.Group
	log          *slog.Logger

	name    string // identifies this replica in the leases that it holds
	mu      sync.Mutex
	writers map[string]background.Signal // by event
	retired map[string]int64             // by event: its revision when its log writer retired
}

// Start returns a layer that writes accepted orders to MySQL until cfg.Jobs is stopped.
func Start(cfg Config) *Layer {
	l := &Layer{
		redis: newScripts(cfg.Redis), purchases: cfg.Purchases, reservations: cfg.Reservations, admin: cfg.Admin,
		store: cfg.Store, catalog: cfg.Catalog, metrics: cfg.Metrics, jobs: cfg.Jobs, log: cfg.Log,
		name: rand.Text(), writers: make(map[string]background.Signal), retired: make(map[string]int64),
	}
	l.jobs.Every(findInterval, nil, "find hot events", l.startWriters)
	return l
}

// Close waits for the requests that have been sent to Redis. No call may be in flight.
func (l *Layer) Close() {
	l.redis.offers.Close()
	l.redis.finds.Close()
}
