package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/stockshard/stockshard/benchmarks/ghz"
	"github.com/stockshard/stockshard/benchmarks/internal/rival"
	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/eventfile"
	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// These repeat what event.yaml declares.
const (
	Event     = "bench"
	Ticket    = "general"
	userLimit = 4
)

// A Setup says how a sale differs from one replica that sells event.yaml.
type Setup struct {
	Capacity, Rows int64
	Replicas       int
	// Events is how many copies of the event share the buyers.
	Events int
	// Proxy puts [Sale.Proxy] between the servers and MySQL.
	Proxy bool
	// Hot gives the servers a Redis of their own, and marks the ticket hot.
	Hot bool
	// Edit changes the event before it is applied.
	Edit func(*pb.Event)
	// Binary makes the schema and serves in place of [Options.Stockshard], which still does the audit.
	Binary string
	// GoClient has the buyers hold and confirm through the Go client, which packs their calls, instead of by single calls.
	GoClient bool
	// Env holds further variables for the servers.
	Env []string
	// Rival serves in stockshard's place, with that many Connections to MySQL and to any Redis.
	Rival       *rival.Design
	Connections int
}

// eventIDs returns the ids of the sale's events. The first is [Event].
func (s Setup) eventIDs() []string {
	ids := []string{Event}
	for i := 1; i < s.Events; i++ {
		ids = append(ids, Event+"-"+strconv.Itoa(i))
	}
	return ids
}

// A Sale is an event, or copies of it, on a database of its own, with servers and buyers.
type Sale struct {
	*Buyers
	Servers []*Server
	Proxy   *dbtest.Proxy

	rig           *Rig
	database, dsn string
	redis         *localdb.Redis
	goClient      *client.Client
}

// Run sets up a sale, and passes it to load. It then audits the event, compares what
// is stored with what the buyers were told, and returns how many orders that covered.
func (r *Rig) Run(ctx context.Context, setup Setup, load func(*Sale) error) (orders int, err error) {
	r.sales++
	database := "bench_" + strconv.Itoa(r.sales)
	s := &Sale{rig: r, database: database, dsn: r.mysql.DSN(database)}
	setup.Binary = cmp.Or(setup.Binary, r.opts.Stockshard)
	if err := s.migrate(ctx, setup.Binary); err != nil {
		return 0, err
	}
	defer func() {
		_, dropErr := r.db.ExecContext(ctx, "DROP DATABASE "+database)
		err = errors.Join(err, dropErr)
	}()

	if err = s.open(ctx, setup); err == nil {
		err = load(s)
	}
	if err := errors.Join(err, s.close()); err != nil {
		return 0, err
	}
	// An earlier build has sold on its own schema, which is too old for the auditor.
	if err := s.migrate(ctx, r.opts.Stockshard); err != nil {
		return 0, err
	}
	// The audit gets a new replica. The sale's own may be behind a slow proxy, or still be
	// shedding calls because of the load that has just ended.
	auditor, err := startReplica(ctx, r.opts.Stockshard, s.dsn)
	if err != nil {
		return 0, err
	}
	if setup.Rival == rival.Ceiling {
		s.book = newBook() // the ceiling reports successes, but must store nothing
	}
	orders, err = s.book.audit(ctx, auditor, s.events)
	return orders, errors.Join(err, auditor.stop())
}

func (s *Sale) migrate(ctx context.Context, binary string) error {
	_, err := output(command(ctx, []string{"STOCKSHARD_DSN=" + s.dsn}, binary, "migrate"))
	return err
}

func (s *Sale) open(ctx context.Context, setup Setup) (err error) {
	dsn := s.dsn
	if setup.Proxy {
		if s.Proxy, err = dbtest.StartProxy(dsn); err != nil {
			return err
		}
		dsn = s.Proxy.DSN()
	}
	env := slices.Clone(setup.Env)
	if setup.Hot || setup.Rival != nil && setup.Rival.Redis {
		if s.redis, err = localdb.StartRedis(ctx, localdb.RedisOptions{Dir: filepath.Join(s.rig.dir, "redis")}); err != nil {
			return err
		}
		env = append(env, "STOCKSHARD_REDIS="+s.redis.URL())
	}
	for i := range cmp.Or(setup.Replicas, 1) {
		server, err := startReplica(ctx, setup.Binary, dsn, env...)
		if err != nil {
			return err
		}
		if s.Servers = append(s.Servers, server); i == 0 {
			if err := apply(ctx, server, setup); err != nil {
				return err
			}
		}
	}
	if setup.Rival != nil {
		if err := s.handOver(ctx, setup, append(env, "STOCKSHARD_DSN="+dsn)); err != nil {
			return err
		}
	}
	s.Buyers = newBuyers(s.Servers, setup.eventIDs())
	if setup.GoClient {
		return s.useGoClient()
	}
	return nil
}

func apply(ctx context.Context, server *Server, setup Setup) error {
	file, err := eventfile.Read("event.yaml", strings.NewReader(ghz.Event))
	if err != nil {
		return err
	}
	ticket := file.Event.GetTickets()[0]
	ticket.Capacity = new(cmp.Or(setup.Capacity, ticket.GetCapacity()))
	ticket.Hot = &setup.Hot
	if setup.Rows != 0 {
		ticket.ShardCount = &setup.Rows
	}
	if setup.Edit != nil {
		setup.Edit(file.Event)
	}
	for _, file.Event.EventId = range setup.eventIDs() {
		if _, err := server.Admin.ApplyEvent(ctx, &pb.ApplyEventRequest{Event: file.Event}); err != nil {
			return fmt.Errorf("apply the event: %w", err)
		}
	}
	return nil
}

// handOver replaces each replica with a rival. The rival gets the runtime settings
// that the replica reports, so that the comparison is fair.
func (s *Sale) handOver(ctx context.Context, setup Setup, env []string) error {
	metrics, err := s.Servers[0].Metrics(ctx)
	if err != nil {
		return err
	}
	settings, err := metrics.runtimeSettings()
	if err != nil {
		return err
	}
	if err := s.stopServers(); err != nil {
		return err
	}
	args := slices.Concat(s.rig.opts.Rival, []string{setup.Rival.Name, strconv.Itoa(setup.Connections)})
	for range cmp.Or(setup.Replicas, 1) {
		server, err := startServer(ctx, slices.Concat(env, settings), args...)
		if err != nil {
			return err
		}
		s.Servers = append(s.Servers, server)
	}
	return nil
}

func (s *Sale) close() error {
	if s.Proxy != nil {
		s.Proxy.Thaw() // in case the load gave up while it was frozen
		defer s.Proxy.Close()
	}
	if s.goClient != nil {
		s.goClient.Close()
	}
	err := s.stopServers()
	if s.redis != nil {
		err = errors.Join(err, s.redis.Stop())
	}
	return err
}

func (s *Sale) stopServers() error {
	var errs []error
	for _, server := range s.Servers {
		errs = append(errs, server.stop())
	}
	s.Servers = nil
	return errors.Join(errs...)
}
