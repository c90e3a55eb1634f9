package sale_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

func TestAnOrderAcceptedForAnotherEpochIsNotStored(t *testing.T) {
	t.Parallel()
	e := event.NewEvent(event.Record{Epoch: 2})
	order := &sale.StoreAccepted{Reserve: sale.Reserve{ID: "o", User: "u", Items: sale.Basket{{Ticket: "t", Quantity: 1}}}, Epoch: 1}
	d := sale.Decide(e, &sale.Snapshot{}, []sale.Command{order})
	outcomes, writes := d.Outcomes, d.Writes
	assert.Equal(t, reason.EventNotFound, reason.Of(outcomes[0].Err))
	assert.True(t, writes.Empty())
}
