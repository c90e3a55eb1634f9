// Package server runs stockshard's gRPC service.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/stockshard/stockshard/internal/access"
	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/engine"
	"github.com/stockshard/stockshard/internal/hot"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/connect"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	maxRequestBytes      = 1 << 20
	defaultFeedRetention = 72 * time.Hour
)

// Config says where a server finds its database, where it listens, and whom it
// lets in. Changes to the files that it names take effect without a restart.
type Config struct {
	// DSN is in go-sql-driver's form, or a mysql:// URL.
	DSN string
	// Listen is the gRPC address. The default is 127.0.0.1:50051.
	Listen string
	// HTTPListen is the address of the metrics and the live page. Empty means none.
	HTTPListen string
	// MaxConnections bounds the connections to the database. The default is 32.
	MaxConnections int
	// Redis is the URL of a Redis for hot tickets, shared caching and fleet-wide rate
	// limits. It is optional, and need not be up.
	Redis string
	// FeedRetention is how long the change feed keeps a change: at least a second, and
	// 72 hours by default. Among replicas, the shortest prevails.
	FeedRetention time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger

	// TLSCert and TLSKey name PEM files that put both ports behind TLS.
	TLSCert, TLSKey string
	// TLSClientCA names a PEM file of authorities, one of which must have signed each
	// client's certificate. Without TokensFile, every such client is an admin.
	TLSClientCA string
	// TokensFile names a file with lines of SERVICE ROLE CREDENTIAL.
	TokensFile string
	// Insecure allows an address other than loopback without TLS, or without either
	// TLSClientCA or TokensFile. Those that are given are still enforced.
	Insecure bool
}

// A Server is one running replica.
type Server struct {
	log       *slog.Logger
	redis     *hot.Redis // or nil
	store     *store.Store
	engine    *engine.Engine
	guard     *access.Guard
	limiter   *limiter
	budget    *admission.Budget
	metrics   *metrics.Metrics
	health    *health.Server
	telemetry *telemetry
	// complaints keeps an outage from writing a line per call.
	complaints *rate.Limiter

	grpc           *grpc.Server
	http           *http.Server
	addr, httpAddr string

	// draining ends when a stop begins, and with it all that would run for ever.
	draining   context.Context //nolint:containedctx // it is a signal, not a call's context
	beginDrain context.CancelFunc
	finishing  atomic.Int64 // calls in flight that a stop waits for
	background sync.WaitGroup
	done       chan struct{}
	serveErr   error
	stopOnce   sync.Once
	stopErr    error
}

// Start checks the database and its schema, and returns once it is serving. ctx
// bounds only the start.
func Start(ctx context.Context, cfg Config) (_ *Server, err error) {
	s := &Server{
		log: cmp.Or(cfg.Logger, slog.Default()), complaints: rate.NewLimiter(1, 5),
		budget: admission.NewBudget(), metrics: metrics.New(), health: health.NewServer(), done: make(chan struct{}),
	}
	if cfg.FeedRetention != 0 && cfg.FeedRetention < time.Second {
		return nil, fmt.Errorf("a feed retention of %s is too short; give at least 1s", cfg.FeedRetention)
	}
	var undo []func() error
	defer func() {
		for i := len(undo) - 1; err != nil && i >= 0; i-- {
			err = errors.Join(err, undo[i]())
		}
	}()

	if s.guard, err = access.Load(cfg.files(), s.log); err != nil {
		return nil, err
	}
	grpcAddr, err := cfg.resolve("gRPC", cmp.Or(cfg.Listen, "127.0.0.1:50051"), s.log)
	if err != nil {
		return nil, err
	}
	var httpAddr *net.TCPAddr
	if cfg.HTTPListen != "" {
		if httpAddr, err = cfg.resolve("HTTP", cfg.HTTPListen, s.log); err != nil {
			return nil, err
		}
	}

	if s.store, err = store.Open(ctx, cfg.DSN, cmp.Or(cfg.MaxConnections, connect.DefaultConnections), s.log); err != nil {
		return nil, err
	}
	undo = append(undo, s.store.Close)
	if cfg.Redis != "" {
		if s.redis, err = hot.Open(cfg.Redis, s.log); err != nil {
			return nil, err
		}
		undo = append(undo, s.redis.Close)
		if err := s.redis.Ping(ctx); err != nil {
			s.log.Warn("Redis doesn't answer; MySQL carries on alone until it does", "error", err)
		}
	}
	if s.limiter, err = newLimiter(ctx, s.store, s.redis, s.log); err != nil {
		return nil, err
	}
	undo = append(undo, func() error { s.limiter.close(); return nil })
	listener, err := listen("gRPC", grpcAddr)
	if err != nil {
		return nil, err
	}
	undo = append(undo, listener.Close)
	var httpListener *net.TCPListener
	if httpAddr != nil {
		if httpListener, err = listen("HTTP", httpAddr); err != nil {
			return nil, err
		}
		undo = append(undo, httpListener.Close)
	}
	if s.engine, err = engine.Start(ctx, engine.Config{
		Store: s.store, Redis: s.redis, Budget: s.budget, Metrics: s.metrics, Log: s.log, FeedRetention: cmp.Or(cfg.FeedRetention, defaultFeedRetention),
	}); err != nil {
		return nil, err
	}
	undo = append(undo, func() error { s.engine.Close(); return nil })
	if s.telemetry, err = s.startTelemetry(ctx); err != nil {
		return nil, err
	}

	s.draining, s.beginDrain = context.WithCancel(context.WithoutCancel(ctx))
	s.background.Go(func() { s.guard.Follow(s.draining) })
	s.background.Go(func() { s.limiter.follow(s.draining) })
	s.serveGRPC(listener)
	if httpListener != nil {
		s.serveHTTP(httpListener, cfg.HTTPListen)
	}
	s.log.Info("serving", "grpc", s.addr, "http", s.httpAddr)
	return s, nil
}

func listen(what string, addr *net.TCPAddr) (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", what, err)
	}
	return listener, nil
}

func (s *Server) serveGRPC(listener net.Listener) {
	options := append(s.interceptors(), s.telemetry.options...)
	if config := s.guard.TLSConfig(); config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	s.grpc = grpc.NewServer(append(options,
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.WaitForHandlers(true),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
	)...)
	pb.RegisterStockServiceServer(s.grpc, &stockService{engine: s.engine})
	pb.RegisterAdminServiceServer(s.grpc, &adminService{engine: s.engine, store: s.store, limiter: s.limiter})
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)

	s.setServing(true)
	s.background.Go(s.followDatabase)
	s.addr = listener.Addr().String()
	go func() {
		defer close(s.done)
		if err := s.grpc.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
			s.serveErr = err
		}
	}()
}

// Addr returns the gRPC address, with its port filled in.
func (s *Server) Addr() string { return s.addr }

// HTTPAddr returns the HTTP address, or "" if there is none.
func (s *Server) HTTPAddr() string { return s.httpAddr }

// Done is closed when the server no longer serves. [Server.Stop] then says why.
func (s *Server) Done() <-chan struct{} { return s.done }

// Stop takes no more calls, answers those that it has accepted, and closes all that
// the server opened. If ctx ends first, the remaining calls fail with an unknown
// outcome. It may be called more than once.
func (s *Server) Stop(ctx context.Context) error {
	s.stopOnce.Do(func() {
		s.health.Shutdown()
		s.beginDrain()
		drainErr := s.drain(ctx)
		<-s.done
		var httpErr error
		if s.http != nil {
			httpErr = s.http.Close()
		}
		s.background.Wait()
		s.engine.Close()
		s.limiter.close()
		s.stopErr = errors.Join(s.serveErr, drainErr, httpErr, s.telemetry.stop(), s.store.Close())
		if s.redis != nil {
			s.stopErr = errors.Join(s.stopErr, s.redis.Close())
		}
		s.log.Info("stopped")
	})
	return s.stopErr
}

func (s *Server) drain(ctx context.Context) error {
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		s.grpc.GracefulStop()
	}()
	if s.awaitDrain(ctx, drained) {
		return nil
	}
	// Failing the batches first lets their callers be told, rather than cut off.
	s.engine.Abort()
	select {
	case <-drained:
	case <-time.After(time.Second):
		s.grpc.Stop()
	}
	return fmt.Errorf("calls were still running at the end of the stop: %w", ctx.Err())
}
