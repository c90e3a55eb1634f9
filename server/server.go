// Package server runs stockshard's gRPC service.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // lets callers compress
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/stockshard/stockshard/internal/access"
	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/ratelimit/fleet"
	"github.com/stockshard/stockshard/internal/store"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	maxRequestBytes      = 1 << 20
	maxLargeRequestBytes = 8 << 20
	defaultFeedRetention = 72 * time.Hour
	defaultConnectionAge = 5 * time.Minute
)

// A Server is one running replica.
type Server struct {
	log     *slog.Logger
	guard   *access.Guard
	metrics *metrics.Metrics
	traces  *sdktrace.TracerProvider // nil if tracing is off
	health  *health.Server
	// healthChanged is sent whenever the database's health is set.
	healthChanged background.Signal
	// failures limits how often failed calls are logged, so that an outage doesn't write a line for
	// each.
	failures *rate.Limiter

	store *store.Store
	jobs  *background.Group
	gate  *admission.Gate
	fleet *fleet.Counts // nil without Redis
	stock *stockService
	admin *adminService

	stalls         *stallGuard
	grpc           *grpc.Server
	http           *http.Server
	addr, httpAddr string

	// draining ends when a stop begins. That ends the loops and streams that would otherwise run
	// for ever.
	draining   context.Context // It is a signal, not a call's context.
	beginDrain context.CancelFunc
	finishing  atomic.Int64   // calls in flight that a stop waits for
	httpCalls  sync.RWMutex   // Each call over HTTP has a read lock, and a stop takes the write lock.
	loops      sync.WaitGroup // goroutines that end with draining
	closers    []func() error
	done       chan struct{}
	serveErr   error
	stopOnce   sync.Once
	stopErr    error
}

// Start checks the database and its schema, and returns once it is serving. ctx
// bounds only the start.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	s := &Server{
		log: cmp.Or(cfg.Logger, slog.Default()), failures: rate.NewLimiter(1, 5),
		metrics: metrics.New(), health: health.NewServer(), healthChanged: background.NewSignal(), done: make(chan struct{}),
	}
	if err := s.start(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.close())
	}
	s.log.Info("serving", "grpc", s.addr, "http", s.httpAddr)
	return s, nil
}

func (s *Server) start(ctx context.Context, cfg Config) (err error) {
	if err := cfg.check(); err != nil {
		return err
	}
	if s.guard, err = access.Load(cfg.files(), s.log); err != nil {
		return err
	}
	grpcAddr, err := cfg.resolve("gRPC", cmp.Or(cfg.Listen, "127.0.0.1:50051"), s.log)
	if err != nil {
		return err
	}
	var httpAddr *net.TCPAddr
	if cfg.HTTPListen != "" {
		if httpAddr, err = cfg.resolve("HTTP", cfg.HTTPListen, s.log); err != nil {
			return err
		}
	}
	if err := s.startTracing(ctx); err != nil {
		return err
	}
	if err := s.startServices(ctx, cfg); err != nil {
		return err
	}
	page := s.startTelemetry()

	// The ports open last, so that no caller connects to a replica that then fails to start.
	grpcListener, err := listen("gRPC", grpcAddr)
	if err != nil {
		return err
	}
	var httpListener *net.TCPListener
	if httpAddr != nil {
		if httpListener, err = listen("HTTP", httpAddr); err != nil {
			return errors.Join(err, grpcListener.Close())
		}
	}
	s.draining, s.beginDrain = context.WithCancel(context.WithoutCancel(ctx))
	s.loops.Go(func() { s.guard.Follow(s.draining) })
	s.loops.Go(func() { s.gate.Limiter.Follow(s.draining) })
	s.stalls = newStallGuard(cmp.Or(cfg.patience, defaultPatience))
	s.serveGRPC(grpcListener, cmp.Or(cfg.MaxConnectionAge, defaultConnectionAge))
	if httpListener != nil {
		s.serveHTTP(httpListener, s.routes(cfg, httpAddr, page))
	}
	return nil
}

func listen(what string, addr *net.TCPAddr) (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", what, err)
	}
	return listener, nil
}

// A service is one of ours, with its handlers.
type service struct {
	*grpc.ServiceDesc
	impl any
}

func (s *Server) services() []service {
	return []service{{&pb.StockService_ServiceDesc, batchService{s.stock, s}}, {&pb.AdminService_ServiceDesc, s.admin}}
}

// serveGRPC serves on listener. If maxAge is negative, connections don't age.
func (s *Server) serveGRPC(listener net.Listener, maxAge time.Duration) {
	options := s.interceptors()
	if s.traces != nil {
		options = append(options, traceCalls(s.traces))
	}
	if config := s.guard.TLSConfig(tls.RequireAndVerifyClientCert); config != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(config)))
	}
	s.grpc = grpc.NewServer(append(options,
		grpc.MaxRecvMsgSize(maxLargeRequestBytes),
		grpc.WaitForHandlers(true),
		// A stop waits for every handshake, and by default a silent one lasts two minutes.
		grpc.ConnectionTimeout(s.stalls.patience/2),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}),
		// An aged connection takes no new calls. Its grace has no limit, so those that it has are never cut.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, MaxConnectionAge: max(maxAge, 0)}),
	)...)
	for _, service := range s.services() {
		s.grpc.RegisterService(service.ServiceDesc, service.impl)
	}
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)

	s.followDatabase()
	s.setBalancing(s.databaseUp())
	s.loops.Go(s.followFleet)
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
