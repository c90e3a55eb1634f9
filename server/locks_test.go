package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// awaitWrites waits until batches have tried n times to write a row with this key.
func (w *wiretap) awaitWrites(n int, key string) {
	w.t.Helper()
	require.Eventually(w.t, func() bool {
		return len(w.seen(func(q string) bool { return isBatchWrite(q) && strings.Contains(q, "'"+key+"'") })) >= n
	}, servertest.Patience, 10*time.Millisecond)
}

func TestALockedRowIsNotASellOut(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(2, 2))
	w := s.wiretap()
	unlock := s.lockRows("SELECT * FROM stock WHERE row_no = 1")
	order := meanwhile(func() string { return s.buySeats(s.a, "order", 2) })
	w.awaitWrites(2, "order") // so the first wait has timed out
	assert.Empty(t, order)

	unlock()
	assert.Equal(t, "OK", arrival(t, order))
	s.wantSeats(0, 0, 2)
}

func TestAConfirmDoesNotWaitForLockedStock(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 2))
	require.Equal(t, "OK", s.a.Hold("show", "paid", "ann", seat(1)))
	require.Equal(t, "OK", s.a.Hold("show", "unpaid", "bob", seat(1)))
	w := s.wiretap()
	unlock := s.lockRows("SELECT * FROM stock")
	order := meanwhile(func() string { return s.a.Buy("show", "stuck", "ann", seat(1)) })
	cancel := meanwhile(func() string { return s.cancel(s.a, "unpaid") })
	w.awaitWrites(1, "stuck")
	w.awaitWrites(1, "unpaid")

	assert.Equal(t, "OK", s.confirm(s.a, "paid"))
	assert.Empty(t, order)
	assert.Empty(t, cancel)

	unlock()
	assert.Equal(t, "OK", arrival(t, order))
	assert.Equal(t, "OK", arrival(t, cancel))
	s.wantSeats(8, 0, 2)
}

func TestALockedReservationDoesNotStallLaterConfirms(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 2))
	require.Equal(t, "OK", s.a.Hold("show", "locked", "ann", seat(1)))
	require.Equal(t, "OK", s.a.Hold("show", "free", "bob", seat(1)))
	unlock := s.lockRows("SELECT * FROM reservations WHERE event_id = 'show' AND reservation_id = 'locked'")
	first, retry := s.enqueue(t.Context(), sale.Confirm{ID: "locked"}), s.enqueue(t.Context(), sale.Confirm{ID: "locked"})

	assert.Equal(t, "OK", s.confirm(s.a, "free"))
	unlock()
	assert.Equal(t, "OK", arrival(t, first))
	assert.Equal(t, "OK", arrival(t, retry))
}

func TestLockedEventsDoNotStallAnother(t *testing.T) {
	t.Parallel()
	for _, locked := range []int{1, 30} { // a replica has 20 writers
		t.Run(fmt.Sprint(locked), func(t *testing.T) {
			t.Parallel()
			s := openShop(t, seats(20, 2))
			for i := range locked {
				s.a.Apply(fmt.Sprintf("event_id: locked-%d\n%s", i, seats(100, 2)))
			}
			w := s.wiretap()
			unlock := s.lockRows("SELECT * FROM stock WHERE event_id LIKE 'locked-%'")
			const buyers = 60
			stuck := meanwhile(func() map[string]int {
				return servertest.Rush(buyers, func(i int) string {
					return s.a.Hold(fmt.Sprint("locked-", i%locked), fmt.Sprint(i), fmt.Sprint(i), seat(1))
				})
			})
			for i := range locked {
				w.awaitWrites(1, fmt.Sprint("locked-", i))
			}

			// Taking turns with the locked events would outlast their callers' patience.
			for i := range 20 {
				require.Equal(t, "OK", s.a.Hold("show", fmt.Sprint(i), "ann", seat(1)))
				require.Equal(t, "OK", s.confirm(s.a, fmt.Sprint(i)))
			}
			unlock()
			assert.Equal(t, map[string]int{"OK": buyers}, arrival(t, stuck))
		})
	}
}

func TestALockedEventDoesNotStallAnothersExpiry(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(1, 1))
	s.a.Apply("event_id: locked\n" + seats(1, 1))
	require.Equal(t, "OK", s.a.Hold("locked", "older", "ann", seat(1)))
	w := s.wiretap()
	unlock := s.lockRows("SELECT * FROM stock WHERE event_id = 'locked'")
	s.Proxy.Advance(pastTheHold)
	w.awaitWrites(1, "older")

	require.Equal(t, "OK", s.a.Hold("show", "newer", "ann", seat(1)))
	s.Proxy.Advance(pastTheHold)
	s.a.Await("show", "newer", pb.ReservationState_RESERVATION_STATE_EXPIRED)
	unlock()
	s.a.Await("locked", "older", pb.ReservationState_RESERVATION_STATE_EXPIRED)
}
