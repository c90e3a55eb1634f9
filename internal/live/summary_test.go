package live_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestTicketsThatShareAPoolCountItsPlacesOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(`{event_id: e, pools: [{pool_id: p, capacity: 10}], tickets: [
		{ticket_id: a, capacity: 10, draws: [{pool_id: p}]}, {ticket_id: b, capacity: 10, draws: [{pool_id: p}]}]}`)
	s.await("/live/events", http.StatusOK, `"state":"on sale","remaining":10,"capacity":10}`)
	s.MustBuy("1", "a=6 b=4")
	s.await("/live/events", http.StatusOK, `"state":"sold out","remaining":0,"capacity":10}`)
}

func TestAnEventBetweenPhasesOrPausedBeforeItOpensSaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(`{event_id: e, tickets: [{ticket_id: early, capacity: 1},
{ticket_id: late, capacity: 5, sale_start_time: "2099-01-01T00:00:00Z"}]}`)
	s.Apply(`{event_id: later, paused: true, sale_start_time: "2099-01-01T00:00:00Z", tickets: [{ticket_id: t, capacity: 5}]}`)
	s.MustBuy("1", "early=1")
	s.await("/live/events", http.StatusOK, `{"id":"e","state":"sold out"`)
	s.await("/live/events", http.StatusOK, `{"id":"later","state":"paused"`)
}

func TestTheMetricsKeepTheStockThatIsSelling(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10}]}")
	var tickets []string
	for i := range 1100 {
		tickets = append(tickets, fmt.Sprintf("{ticket_id: t%d, capacity: 1}", i))
	}
	s.Apply("{event_id: newer, tickets: [" + strings.Join(tickets, ",") + "]}")
	s.await("/metrics", http.StatusOK, "stockshard_stock_partial 1")
	s.MustBuy("1", "t=1")
	s.await("/metrics", http.StatusOK, `stockshard_stock_remaining{event_id="e",resource_id="t"} 9`)
}
