package server_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

const seatsForTwoEach = "tickets: [{ticket_id: seat, capacity: 100, per_user_limit: 2}]"

func TestRefusalsAndReplaysDoNotSplitABatch(t *testing.T) {
	t.Parallel()
	s := openShop(t, seatsForTwoEach)
	require.Equal(t, "OK", s.buySeats(s.b, "old", 1))
	require.Equal(t, "OK", s.buySeats(s.b, "other", 1))
	w := s.wiretap()
	release := s.dam(w)
	var winners []<-chan string
	losers := make(map[string]<-chan string)
	for want, order := range map[string]*sale.Reserve{
		"REPLAYED": seatOrder("old", 1), "ID_REUSED": seatOrder("other", 2), "USER_LIMIT": seatOrder("greedy", 3),
	} {
		winners = append(winners, s.enqueue(t.Context(), seatOrder("before-"+want, 1)))
		losers[want] = s.enqueue(t.Context(), order)
		winners = append(winners, s.enqueue(t.Context(), seatOrder("after-"+want, 1)))
	}
	commit := w.trap(1, isBatchCommit, dbtest.Forward)
	release()

	arrival(t, commit.sprung)
	for want, reply := range losers {
		assert.Equal(t, want, arrival(t, reply), "it doesn't wait for the commit")
	}
	for _, reply := range winners {
		assert.Empty(t, reply, "a sale was acknowledged before its commit")
	}
	commit.release()
	for _, reply := range winners {
		assert.Equal(t, "OK", arrival(t, reply))
	}
	assert.Len(t, w.seen(isBatchWrite), 1)
	assert.Len(t, w.seen(isBatchCommit), 1)
	s.wantSeats(92, 0, 8)
}

func TestABatchWithNoWinnerWritesAndLocksNothing(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(1, 1))
	require.Equal(t, "OK", s.buySeats(s.a, "last", 1))
	w := s.wiretap()

	assert.Equal(t, "SOLD_OUT", s.buySeats(s.a, "late", 1))
	assert.Equal(t, "REPLAYED", s.buySeats(s.a, "last", 1))
	assert.Equal(t, "OK", s.confirm(s.a, "last"))
	assert.Equal(t, "ALREADY_CONFIRMED", s.cancel(s.a, "last"))
	assert.Len(t, w.seen(isBatchRead), 4)
	assert.Empty(t, w.seen(func(query string) bool {
		plainRead := strings.HasPrefix(query, "SELECT") && !strings.Contains(query, "FOR UPDATE")
		return !plainRead && !strings.HasPrefix(query, "SET NAMES")
	}))
}

func TestAWinnerThatFailsCausesNoSellOut(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(1, 1))
	w := s.wiretap()
	release := s.dam(w)
	first, second := s.enqueue(t.Context(), seatOrder("first", 1)), s.enqueue(t.Context(), seatOrder("second", 1))

	write := w.trap(1, isBatchWrite, dbtest.Forward)
	release()
	arrival(t, write.sprung)
	require.Equal(t, "OK", s.abandon(s.b, "first"))
	write.release()

	assert.Equal(t, "ALREADY_CANCELLED", arrival(t, first))
	assert.Equal(t, "OK", arrival(t, second))
	s.wantSeats(0, 0, 1)
}

func TestADoubleClickWithinABatchBuysOnce(t *testing.T) {
	t.Parallel()
	s := openShop(t, seatsForTwoEach)
	w := s.wiretap()
	release := s.dam(w)
	first, second := s.enqueue(t.Context(), seatOrder("order", 2)), s.enqueue(t.Context(), seatOrder("order", 2))
	release()

	assert.Equal(t, "OK", arrival(t, first))
	assert.Equal(t, "REPLAYED", arrival(t, second))
	assert.Len(t, w.seen(isBatchWrite), 1)
	s.wantSeats(98, 0, 2)
}

func TestCallersThatGaveUpAreDropped(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	release := s.dam(s.wiretap())
	ctx, giveUp := context.WithCancel(t.Context())
	impatient, patient := s.enqueue(ctx, seatOrder("impatient", 1)), s.enqueue(t.Context(), seatOrder("patient", 2))
	giveUp()
	assert.Equal(t, context.Canceled.Error(), arrival(t, impatient))
	release()

	assert.Equal(t, "OK", arrival(t, patient))
	s.wantSeats(8, 0, 2)
}

func TestACallerThatLeavesInMidCommitFailsNobodyElse(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	w := s.wiretap()
	release := s.dam(w)
	ctx, giveUp := context.WithCancel(t.Context())
	impatient, patient := s.enqueue(ctx, seatOrder("impatient", 1)), s.enqueue(t.Context(), seatOrder("patient", 2))
	write := w.trap(1, isBatchWrite, dbtest.Forward)
	release()
	arrival(t, write.sprung)
	giveUp()
	assert.Equal(t, context.Canceled.Error(), arrival(t, impatient))
	write.release()

	assert.Equal(t, "OK", arrival(t, patient))
	assert.Equal(t, "ALREADY_CONFIRMED", s.abandon(s.b, "impatient"))
	s.wantSeats(7, 0, 3)
}

func TestARetrySettlesAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(12, 1))
	w := s.wiretap()
	for i, fault := range []struct {
		name   string
		match  func(string) bool
		action dbtest.Action
		retry  string
	}{
		{"the reply to COMMIT is lost", isBatchCommit, dbtest.DropReply, "REPLAYED"},
		{"COMMIT is lost", isBatchCommit, dbtest.DropQuery, "OK"},
		{"the reply to the writes is lost", isBatchWrite, dbtest.DropReply, "OK"},
		{"the reply to the read is lost", isBatchRead, dbtest.DropReply, "OK"},
	} {
		w.trap(1, fault.match, fault.action).release()
		assert.Equal(t, "DATABASE_UNAVAILABLE", s.buySeats(s.a, fmt.Sprint(i), 3), fault.name)
		assert.Equal(t, fault.retry, s.buySeats(s.either(i), fmt.Sprint(i), 3), fault.name)
		s.wantSeats(int64(9-3*i), 0, int64(3+3*i))
	}
}

// A plain read misses a commit in flight, so the retry must wait for it on the key.
func TestARetryThatOvertakesItsOwnCommitBuysOnce(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(1, 1))
	w := s.wiretap()
	commit := w.trap(1, isBatchCommit, dbtest.Forward)
	first := meanwhile(func() string { return s.buySeats(s.a, "order", 1) })
	arrival(t, commit.sprung)

	write := w.trap(1, isBatchWrite, dbtest.Forward)
	write.release()
	retry := meanwhile(func() string { return s.buySeats(s.b, "order", 1) })
	arrival(t, write.sprung)
	commit.release()

	assert.Equal(t, "OK", arrival(t, first))
	assert.Equal(t, "REPLAYED", arrival(t, retry))
	s.wantSeats(0, 0, 1)
}
