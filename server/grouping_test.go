package server_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	"github.com/stockshard/stockshard/server"
)

// These tests must know which events share a transaction, so they too hand commands to the server directly.

var groupEvents = []string{"a", "b", "c"}

// startGroup starts replicas that have few writers, and three events with one row of ten tickets each.
func startGroup(t *testing.T) *harness.Cluster {
	t.Helper()
	c := harness.Start(t, harness.TicketOnRows(10, 1), harness.WithoutLog,
		func(cfg *server.Config) { cfg.MaxConnections = store.MinConnections })
	for _, event := range groupEvents {
		c.A.On(event).Apply(harness.TicketOnRows(10, 1))
	}
	return c
}

// together gives each event the command, so that all are in one group. It returns their answers, by event.
func together(c *harness.Cluster, command sale.Command) map[string]<-chan string {
	c.T.Helper()
	var holds []*dbtest.Rule
	for i := range 3 { // as many as there are writers
		c.EventID = fmt.Sprint("occupied-", i)
		c.A.Apply(harness.OneTicket(1))
		holds = append(holds, c.Proxy.Hold(c.T, dbtest.Next(tag.PurchaseRead).With(c.EventID)))
		enqueue(c.T.Context(), c, sale.Confirm{ID: "unknown"})
	}
	answers := make(map[string]<-chan string)
	for _, c.EventID = range groupEvents {
		answers[c.EventID] = enqueue(c.T.Context(), c, command)
	}
	for _, hold := range holds {
		hold.Await(1)
		hold.Release()
	}
	return answers
}

func receiveAll(t *testing.T, answers map[string]<-chan string) (all []string) {
	t.Helper()
	for _, event := range groupEvents {
		all = append(all, harness.Receive(t, answers[event]))
	}
	return all
}

func TestGroupedEventsShareEachStatement(t *testing.T) {
	t.Parallel()
	c := startGroup(t)
	hold := buyCommand("order", 2)
	hold.SellAtOnce = false
	for _, command := range []sale.Command{
		hold,
		sale.Confirm{ID: "order"},
		sale.Cancel{ID: "abandoned", AllowMissing: true},
		sale.ReturnTickets{RequestKey: sale.RequestKey{Reservation: "order", ID: "r"}, Items: sale.Basket{{Ticket: "t", Quantity: 1}}},
	} {
		shared := c.Proxy.Record(t, dbtest.Every(tag.PurchaseRead, tag.PurchaseWrite).With(groupEvents...))
		commits := c.Proxy.Record(t, dbtest.Every(tag.Purchase.Commit()))
		assert.Equal(t, []string{"OK", "OK", "OK"}, receiveAll(t, together(c, command)))
		assert.Equal(t, []int{2, 1}, []int{shared.Count(), commits.Count()}, "%T", command)
	}
	for _, event := range groupEvents {
		c.A.On(event).AssertStock(9, 0, 1)
	}
}

func TestGroupedEventsAreEachJudgedOnTheirOwn(t *testing.T) {
	t.Parallel()
	c := startGroup(t)
	c.B.On("a").MustBuy("order", "t=1")
	c.B.On("b").Pause()
	assert.Equal(t, []string{"REPLAYED", "SALE_PAUSED", "OK"}, receiveAll(t, together(c, buyCommand("order", 1))))
}

func TestGroupedEventsAreSplitByAConflictInOne(t *testing.T) {
	t.Parallel()
	c := startGroup(t)
	write := c.Proxy.Hold(t, dbtest.Next(tag.PurchaseWrite).With(groupEvents...))
	answers := together(c, buyCommand("order", 1))
	write.Await(1)
	c.B.On("b").MustBuy("rival", "t=10")
	retries := c.Proxy.Record(t, dbtest.Every(tag.PurchaseRead).With("order"))
	write.Release()

	assert.Equal(t, []string{"OK", "SOLD_OUT", "OK"}, receiveAll(t, answers))
	assert.Equal(t, 3, retries.Count())
	c.A.On("a").AssertStock(9, 0, 1)
}

func TestGroupedEventsAreSplitByALockInOne(t *testing.T) {
	t.Parallel()
	c := startGroup(t)
	unlock := c.Lock("stock WHERE event_id = 'b'")
	answers := together(c, buyCommand("order", 1))
	assert.Equal(t, "OK", harness.Receive(t, answers["a"]))
	assert.Equal(t, "OK", harness.Receive(t, answers["c"]))
	assert.Empty(t, answers["b"])
	unlock()
	assert.Equal(t, "OK", harness.Receive(t, answers["b"]))
}

func TestGroupedEventsAreNotFailedByAnErrorInOne(t *testing.T) {
	t.Parallel()
	c := startGroup(t)
	c.Exec("ALTER TABLE reservations ADD COLUMN poison TINYINT AS (IF(event_id = 'b', 1000, 0)) STORED")
	answers := receiveAll(t, together(c, buyCommand("order", 1)))
	assert.Equal(t, []string{"OK", "OK"}, []string{answers[0], answers[2]})
	assert.Contains(t, answers[1], "poison")
}

func TestGroupedEventsWriteFirstAndReadAfterAWrongAssumption(t *testing.T) {
	t.Parallel()
	c := startGroup(t)
	for _, event := range groupEvents {
		c.A.On(event).Apply(harness.Plenty)
		c.A.On(event).UntilWritesFirst()
	}
	sent := c.Proxy.Record(t, dbtest.Every(tag.PurchaseRead, tag.PurchaseWrite).With("a", "c"))
	tags := func() (tags []tag.Tag) {
		for _, statement := range sent.Statements() {
			tags = append(tags, statement.Tag)
		}
		return tags
	}
	assert.Equal(t, []string{"OK", "OK", "OK"}, receiveAll(t, together(c, buyCommand("new", 1))))
	require.Equal(t, []tag.Tag{tag.PurchaseWriteFirst}, tags())

	c.B.On("b").MustBuy("repeated", "t=1")
	assert.Equal(t, []string{"OK", "REPLAYED", "OK"}, receiveAll(t, together(c, buyCommand("repeated", 1))))
	assert.Equal(t, []tag.Tag{tag.PurchaseWriteFirst, tag.PurchaseRead, tag.PurchaseWrite}, slices.Delete(tags(), 0, 1))
}
