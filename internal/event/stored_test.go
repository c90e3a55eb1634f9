package event_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/event"
)

// Databases hold the texts in this file. A field may be added, but none may change.

func assertStoredAs[T any](t *testing.T, value T, text string) {
	t.Helper()
	written, err := json.Marshal(value)
	require.NoError(t, err)
	assert.JSONEq(t, text, string(written))
	var read T
	require.NoError(t, json.Unmarshal([]byte(text), &read))
	assert.Equal(t, value, read)
}

func TestStoredSettings(t *testing.T) {
	window := event.Window{SaleStart: time.Date(2027, 3, 1, 2, 0, 0, 1000, time.UTC), SaleEnd: time.Date(2027, 3, 11, 0, 0, 0, 0, time.UTC)}
	daily := schedule(t, "Asia/Shanghai", "2027-03-01", "10:00:30", 7, true).Tickets[0]
	daily.Daily.PerUserLimit, daily.ShardCount = 1, 2
	settings := event.Settings{
		Tickets: []event.Ticket{daily, {
			ID: "vip", Capacity: new(int64(0)), Draws: []event.Draw{{Pool: "hall", Units: 2}},
			ShardCount: 3, PerUserLimit: 4, MaxPerOrder: 5, Hot: true, Exempt: true, Window: window,
		}},
		Pools:  []event.Pool{{ID: "hall", Capacity: 100, ShardCount: 6}},
		Window: window, PerUserLimit: 8, HoldTTL: time.Minute, MaxHoldTTL: time.Hour, Paused: true,
	}
	assertStoredAs(t, settings, `{
		"tickets": [
			{"ticket_id": "daily", "shard_count": 2, "daily_release": {"first_day": 20270301, "days": 7, "second_of_day": 36030,
				"time_zone": "Asia/Shanghai", "quantity": 10, "carry_over": true, "per_user_limit": 1}},
			{"ticket_id": "vip", "capacity": 0, "draws": [{"pool_id": "hall", "units": 2}],
				"shard_count": 3, "per_user_limit": 4, "max_per_order": 5, "hot": true, "exempt_from_event_limit": true,
				"sale_start_time": "2027-03-01T02:00:00.000001Z", "sale_end_time": "2027-03-11T00:00:00Z"}
		],
		"pools": [{"pool_id": "hall", "capacity": 100, "shard_count": 6}],
		"sale_start_time": "2027-03-01T02:00:00.000001Z", "sale_end_time": "2027-03-11T00:00:00Z",
		"per_user_limit": 8, "hold_ttl_ns": 60000000000, "max_hold_ttl_ns": 3600000000000, "paused": true
	}`)
	assert.Equal(t, "7df468628cfb9bf6662bb7d3", settings.Etag(), "replicas of two versions must agree on an etag")
}

func TestStoredReleases(t *testing.T) {
	assertStoredAs(t,
		map[string]event.Progress{
			"a": {Day: 20270301, Released: 10},
			"b": {Day: 20270303, Released: 30, OpenFrom: 20270303, Closed: 20, NotBefore: 20270307},
		},
		`{
			"a": {"day": 20270301, "released": 10},
			"b": {"day": 20270303, "released": 30, "open_from": 20270303, "closed": 20, "not_before": 20270307}
		}`)
}
