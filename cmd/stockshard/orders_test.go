package main

import (
	"encoding/json"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestAnOrdersLife(t *testing.T) {
	t.Parallel()
	proxy := dbtest.NewProxy(t, dbtest.New(t))
	proxy.SetClock(time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC))
	sh := newSale(t, proxy.DSN())

	assert.Regexp(t, `o1 +u1 +HELD +general=3 +2027-03-01T12:00:00Z +2027-03-01T12:02:00Z +-\n$`,
		sh.ok("reserve concert o1 u1 general general=02 --hold-ttl 2m"))
	assert.Contains(t, sh.ok("reserve concert o1 u1 general=3"), "Replayed")
	assert.Contains(t, sh.ok("extend concert o1 --hold-ttl 30m"), "2027-03-01T12:30:00Z")

	proxy.Advance(time.Hour)
	assert.Contains(t, sh.fails(exitFailure, "reserve concert o1 u1 general=3"), "HOLD_EXPIRED")
	assert.Contains(t, sh.fails(exitFailure, "confirm concert o1"), "HOLD_EXPIRED")
	assert.Regexp(t, `u1 +CONFIRMED`, sh.ok("confirm concert o1 --reacquire"))
	assert.Contains(t, sh.fails(exitFailure, "cancel concert o1"), "ALREADY_CONFIRMED")

	assert.Contains(t, sh.ok("return concert o1 r1 general"), "Returned general=1.")
	assert.Contains(t, sh.ok("return concert o1 r1 general"), "Replayed")
	assert.Contains(t, sh.ok("get concert o1"), "general=3 (1 returned)")
	assert.Contains(t, sh.ok("return concert o1 r2 --all"), "Returned general=2.")
	assert.Contains(t, sh.fails(exitFailure, "confirm concert o1"), "returned")

	assert.Contains(t, sh.fails(exitFailure, "cancel concert o2"), "RESERVATION_NOT_FOUND")
	assert.Regexp(t, `o2 +- +CANCELLED`, sh.ok("cancel concert o2 --allow-missing"))
	assert.Contains(t, sh.fails(exitFailure, "reserve concert o2 u1 general"), "ALREADY_CANCELLED")
	assert.Regexp(t, `general +10000 +10000 +0 +0 +0\n`, sh.ok("audit concert"))
}

func TestIDsAreTakenAsTyped(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t))
	assert.Regexp(t, `\n-007 +用户 +HELD`, sh.ok("reserve concert -- -007 用户 general"))
	assert.Contains(t, sh.fails(exitFailure, "reserve concert o1 caf\xe9 general"), "user_id is not valid UTF-8")
}

func TestListPages(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t))
	sh.ok("reserve concert o1 u1 general")
	sh.ok("reserve concert o2 u2 general")

	first := sh.ok("list concert --page-size 1")
	assert.Contains(t, first, "\no1 ")
	next := regexp.MustCompile(`--page-token='?([^'\s]+)`).FindStringSubmatch(first)
	require.NotNil(t, next, first)
	assert.Regexp(t, `^RESERVATION.*\no2 .*\n$`, sh.ok("list concert --page-token="+next[1]))

	var page stockshardv1.ListReservationsResponse
	sh.decode(&page, "list concert u2")
	require.Len(t, page.GetReservations(), 1)
	assert.Equal(t, "o2", page.GetReservations()[0].GetReservationId())
}

func TestJSON(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t))

	sold := sh.ok("--json reserve concert o1 u1 general=3 --confirm")
	for _, want := range []string{`"reservation_id": "o1"`, `"RESERVATION_STATE_CONFIRMED"`, `"returned": "0"`, `"replayed": false`} {
		assert.Contains(t, sold, want)
	}

	var refused struct{ Error failure }
	require.NoError(t,
		json.Unmarshal([]byte(sh.with("STOCKSHARD_JSON=true").fails(exitFailure, "reserve concert o2 u1 general=2")), &refused))
	assert.Equal(t, "USER_LIMIT", refused.Error.Reason)
	assert.Equal(t, "4", refused.Error.Metadata["limit"])
	assert.False(t, refused.Error.OutcomeUnknown)
}
