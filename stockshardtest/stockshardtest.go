// Package stockshardtest starts a real stockshard, on a real MySQL, for a test of the code that calls it.
//
//	s := stockshardtest.Start(t, "{event_id: gig, tickets: [{ticket_id: standing, capacity: 2}]}")
//	shop := NewShop(s.Client())
//
// If STOCKSHARD_TEST_DSN names a MySQL server, such as root:password@tcp(127.0.0.1:3306)/, each test gets a new database
// there. Otherwise tests that run at once share a private MySQL, which is found or installed as for "stockshard dev" and
// takes some seconds to start.
package stockshardtest

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/eventfile"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// patience bounds each wait, so that a test fails instead of hanging.
const patience = time.Minute

// A Server is a running stockshard with a database of its own. Its methods fail the test if they can't do their work.
type Server struct {
	t      testing.TB
	db     *database
	cfg    server.Config
	server *server.Server
	client *client.Client
}

// Start starts a server, and applies events, each of which is the text of an event file. The server stops, and its
// database is dropped, when the test ends.
func Start(t testing.TB, events ...string) *Server {
	t.Helper()
	s := &Server{t: t, db: newDatabase(t)}
	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	s.cfg = server.Config{DSN: s.db.dsn, Listen: "127.0.0.1:0", Logger: log}
	t.Cleanup(s.Stop)
	s.Restart()
	s.cfg.Listen = s.server.Addr()

	var err error
	s.client, err = client.New(client.Config{Addrs: []string{s.Addr()}})
	must(t, "connect", err)
	t.Cleanup(func() { s.client.Close() })
	for i, text := range events {
		file, err := eventfile.Read(fmt.Sprintf("events[%d]", i), strings.NewReader(text))
		must(t, "read an event", err)
		_, err = s.client.Admin().ApplyEvent(t.Context(), &stockshardv1.ApplyEventRequest{Event: file.Event})
		must(t, "apply an event", err)
	}
	return s
}

// Addr returns the gRPC address, which is on loopback, needs no credential, and stays the same over a restart.
func (s *Server) Addr() string { return s.cfg.Listen }

// Client returns a client of the server. It is closed when the test ends.
func (s *Server) Client() *client.Client { return s.client }

// Stop stops the server and keeps its data, for a test of an outage.
func (s *Server) Stop() {
	s.t.Helper()
	if running := s.server; running != nil {
		s.server = nil
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		must(s.t, "stop the server", running.Stop(ctx))
	}
}

// Restart starts the server again, with any changes to its configuration. It stops it first if it is running.
func (s *Server) Restart(changes ...func(*server.Config)) {
	s.t.Helper()
	s.Stop()
	for _, change := range changes {
		change(&s.cfg)
	}
	var err error
	s.server, err = server.Start(s.t.Context(), s.cfg)
	must(s.t, "start the server", err)
}

// Expire ends a hold as if its deadline had passed, and returns once its tickets are on sale again.
func (s *Server) Expire(eventID, reservationID string) {
	s.t.Helper()
	must(s.t, "expire a hold", s.db.passDeadline(s.t.Context(), eventID, reservationID))
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	request := &stockshardv1.WatchReservationRequest{EventId: eventID, ReservationId: reservationID}
	for update, err := range s.client.WatchReservation(ctx, request) {
		must(s.t, "wait for a hold to expire", err)
		if update.GetReservation().GetState() != stockshardv1.ReservationState_RESERVATION_STATE_HELD {
			return
		}
	}
}

// Backup copies the data. Calling restore puts the copy back, and so loses all that came after it. Each restarts the
// server.
func (s *Server) Backup() (restore func()) {
	s.t.Helper()
	backup := s.db.create(s.t)
	copyData := func(from, to string) {
		s.t.Helper()
		s.Stop()
		must(s.t, "copy the data", s.db.copyTables(s.t.Context(), from, to))
		s.Restart()
	}
	copyData(s.db.name, backup)
	return func() { copyData(backup, s.db.name) }
}

func must(t testing.TB, action string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("stockshardtest: %s: %v", action, err)
	}
}
