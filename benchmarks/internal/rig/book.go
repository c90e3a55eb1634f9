package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// fates is the set of states that an order may be in, given what its buyer was told.
type fates uint8

const (
	absent fates = 1 << iota
	held
	sold
	expired
	queued
)

var fateOf = map[pb.ReservationState]fates{
	pb.ReservationState_RESERVATION_STATE_HELD:      held,
	pb.ReservationState_RESERVATION_STATE_CONFIRMED: sold,
	pb.ReservationState_RESERVATION_STATE_EXPIRED:   expired,
	pb.ReservationState_RESERVATION_STATE_QUEUED:    queued,
}

// A book is what buyers were told, order by order. It checks the service from
// outside: an audit alone would pass a database that had lost every order.
type book struct {
	mu      sync.Mutex
	entries map[string]entry // refused orders have none
	// ghz makes up its own ids, and tells only how many of its holds succeeded or failed.
	ghzHeld, ghzFailed int
}

type entry struct {
	units   int64
	allowed fates
}

func newBook() *book { return &book{entries: make(map[string]entry)} }

// record notes the answer to a call. onSuccess is the order's state if the call took
// effect. After an unknown outcome, the order's earlier state is allowed too.
func (b *book) record(o Order, onSuccess fates, err error) {
	if refused(err) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err != nil {
		onSuccess |= cmp.Or(b.entries[o.ID].allowed, absent)
	}
	b.entries[o.ID] = entry{o.Units, onSuccess}
}

// refused reports whether an error promises that its call did nothing.
func refused(err error) bool {
	switch status.Code(err) {
	case codes.ResourceExhausted, codes.FailedPrecondition, codes.InvalidArgument, codes.NotFound, codes.AlreadyExists:
		return true
	default:
		return false
	}
}

func (b *book) acknowledged() (units int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.entries {
		if e.allowed&(absent|expired|queued) == 0 {
			units += e.units
		}
	}
	return units
}

// owed returns the orders whose buyers were told that they have, or will get, a result.
func (b *book) owed() map[string]bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	ids := make(map[string]bool, len(b.entries))
	for id, e := range b.entries {
		if e.allowed&(absent|queued) == 0 {
			ids[id] = true
		}
	}
	return ids
}

// audit runs the service's audit, compares the stored orders with the book, and counts them.
func (b *book) audit(ctx context.Context, server *Server, events []string) (orders int, err error) {
	var (
		stored []*pb.Reservation
		totals pb.TicketAudit
	)
	for _, event := range events {
		audit, err := server.Admin.Audit(ctx, &pb.AuditRequest{EventId: event})
		if err != nil {
			return 0, fmt.Errorf("audit: %w", err)
		}
		if !audit.GetOk() {
			return 0, fmt.Errorf("the audit failed: %s", strings.Join(audit.GetProblems(), "; "))
		}
		for _, ticket := range audit.GetTickets() {
			totals.Held += ticket.GetHeld()
			totals.Sold += ticket.GetSold()
		}
		reservations, err := server.Reservations(ctx, event)
		if err != nil {
			return 0, err
		}
		stored = append(stored, reservations...)
	}
	if problems := b.compare(stored, &totals); len(problems) > 0 {
		return 0, fmt.Errorf("what is stored differs from what buyers were told, in %d ways, such as: %s",
			len(problems), strings.Join(problems[:min(5, len(problems))], "; "))
	}
	return len(stored), nil
}

// compare lists where the stored orders and the audit's totals contradict the book.
func (b *book) compare(stored []*pb.Reservation, totals *pb.TicketAudit) (problems []string) {
	problem := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	units, found, strangers := make(map[fates]int64), make(map[string]bool, len(stored)), 0
	for _, r := range stored {
		id, fate := r.GetReservationId(), fateOf[r.GetState()]
		var n int64
		for _, item := range r.GetItems() {
			n += item.GetQuantity()
		}
		units[fate] += n
		found[id] = true
		switch e, known := b.entries[id]; {
		case !known:
			strangers++
		case e.allowed&fate == 0:
			problem("%s is %s, which its buyer's answers rule out", id, r.GetState())
		case e.units != n:
			problem("%s has %d tickets, not %d", id, n, e.units)
		}
	}
	for id, e := range b.entries {
		if !found[id] && e.allowed&absent == 0 {
			problem("%s was acknowledged, but is not stored", id)
		}
	}
	if strangers < b.ghzHeld || strangers > b.ghzHeld+b.ghzFailed {
		problem("%d stored orders were refused, never placed, or placed by ghz, which had %d successes and %d errors",
			strangers, b.ghzHeld, b.ghzFailed)
	}
	if units[held] != totals.GetHeld() || units[sold] != totals.GetSold() {
		problem("the orders add up to %d held and %d sold, but the audit has %d and %d",
			units[held], units[sold], totals.GetHeld(), totals.GetSold())
	}
	return problems
}

// Reservations returns all of an event's reservations.
func (s *Server) Reservations(ctx context.Context, event string) (all []*pb.Reservation, err error) {
	stream, err := s.Admin.ExportReservations(ctx, &pb.ExportReservationsRequest{EventId: event})
	for err == nil {
		var page *pb.ExportReservationsResponse
		page, err = stream.Recv()
		all = append(all, page.GetReservations()...)
	}
	if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("export the reservations: %w", err)
	}
	return all, nil
}
