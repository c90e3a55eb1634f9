package server

import (
	"cmp"
	"context"

	"github.com/stockshard/stockshard/internal/admin"
	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/erase"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/hot"
	"github.com/stockshard/stockshard/internal/purchase"
	"github.com/stockshard/stockshard/internal/query"
	"github.com/stockshard/stockshard/internal/ratelimit"
	"github.com/stockshard/stockshard/internal/ratelimit/fleet"
	"github.com/stockshard/stockshard/internal/redisclient"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/sweep"
)

// The handlers call these three interfaces. With Redis, the hot layer implements all of them.
// Without it, the purchase, query and admin packages implement one each.
type (
	commandRunner interface {
		Do(ctx context.Context, eventID string, command sale.Command) (sale.Result, error)
	}
	reservationReader interface {
		Get(ctx context.Context, eventID, id string) (*sale.Reservation, error)
		Watch(ctx context.Context, eventID, id string, emit query.Emit) error
	}
	eventEditor interface {
		Apply(ctx context.Context, want *event.Declaration, actor string, dryRun bool) (*event.Draft, error)
		BeginDelete(ctx context.Context, eventID, actor string) (*event.Draft, error)
	}
)

// startServices connects to the databases, builds all that the handlers call, and starts
// the background work.
func (s *Server) startServices(ctx context.Context, cfg Config) error {
	if err := s.openStore(ctx, cfg); err != nil {
		return err
	}
	redis, err := s.openRedis(ctx, cfg.Redis, redisclient.TLSFiles{CA: cfg.RedisCA, Cert: cfg.RedisCert, Key: cfg.RedisKey})
	if err != nil {
		return err
	}
	if err := s.openGate(ctx, redis); err != nil {
		return err
	}

	s.jobs = background.NewGroup(ctx, s.log)
	budget, events := s.gate.Budget, catalog.New(s.store)
	changes := feed.StartHub(s.jobs, s.store, cmp.Or(cfg.FeedRetention, defaultFeedRetention))
	purchases := purchase.New(purchase.Config{
		Store: s.store, Catalog: events, Budget: budget, Metrics: s.metrics, Jobs: s.jobs, Trace: s.traces != nil,
	})
	purchases.OnCommit(changes.Committed)
	reservations := query.NewReservations(s.store, events, changes, budget, s.jobs)
	editor := admin.New(s.store, events, budget.Yield)
	sweep.ServeQueues(s.jobs, s.store, events, purchases)
	sweep.ExpireHolds(s.jobs, s.store, purchases)
	if cfg.AbandonedRetention > 0 {
		purger := sweep.Purger{Store: s.store, Catalog: events, Purchases: purchases, Pace: budget.Yield, Retention: cfg.AbandonedRetention}
		purger.Start(s.jobs)
	}

	s.stock = &stockService{
		commands: purchases, reader: reservations, stored: reservations, seats: query.NewSeatCache(s.store, events, s.jobs),
	}
	s.admin = &adminService{
		editor: editor, admin: editor, store: s.store, gate: s.gate, log: s.log, exportStallTimeout: cfg.ExportStallTimeout,
		run: purchases.DoAll, eraser: &erase.Service{Store: s.store, Catalog: events, Purchases: purchases, Pace: budget.Yield},
	}
	readStock := query.StockFromDatabase(s.store, events)
	if redis != nil {
		layer := hot.Start(hot.Config{
			Redis: redis, Purchases: purchases, Reservations: reservations, Admin: editor,
			Store: s.store, Catalog: events, Metrics: s.metrics, Jobs: s.jobs, Log: s.log,
		})
		s.onClose(func() error { layer.Close(); return nil })
		s.stock.commands, s.stock.reader, s.admin.editor, s.admin.hot = layer, layer, layer, layer
		s.admin.eraser.FromRedis = layer.EraseUser
		readStock = hot.ShareStock(redis, readStock)
	}
	s.stock.availability = query.NewAvailabilityCache(events, budget, s.jobs, readStock)
	s.admin.availability = s.stock.availability

	s.onClose(func() error {
		s.jobs.Stop()
		s.jobs.Wait()
		purchases.Wait()
		changes.Wait()
		return nil
	})
	return unlessReadOnly(sweep.FollowCalendar(ctx, s.jobs, events, editor, s.stock.availability))
}

// openRedis returns nil if no Redis is configured.
func (s *Server) openRedis(ctx context.Context, url string, files redisclient.TLSFiles) (*redisclient.Client, error) {
	if url == "" {
		return nil, nil
	}
	redis, err := redisclient.Open(url, files, s.log)
	if err != nil {
		return nil, err
	}
	s.onClose(redis.Close)
	if err := redis.Ping(ctx); err != nil {
		s.log.Warn("Redis doesn't answer; MySQL carries on alone until it does", "error", err)
	}
	return redis, nil
}

// openGate loads the rate limits. redis may be nil.
func (s *Server) openGate(ctx context.Context, redis *redisclient.Client) error {
	var shared ratelimit.Fleet
	if redis != nil {
		s.fleet = fleet.New(redis, s.log)
		s.onClose(func() error { s.fleet.Close(); return nil })
		shared = s.fleet
	}
	limiter := ratelimit.NewLimiter(s.store.RateLimits, shared, s.log)
	s.gate = &admission.Gate{Limiter: limiter, Budget: admission.NewBudget(), Metrics: s.metrics}
	return unlessReadOnly(limiter.Refresh(ctx))
}
