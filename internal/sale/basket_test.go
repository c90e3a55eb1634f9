package sale_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/sale"
)

// Databases hold this text. A field may be added, but none may change.
func TestStoredItems(t *testing.T) {
	const text = `[{"ticket": "a", "quantity": 1}, {"ticket": "b", "quantity": 3, "returned": 2, "period": 20270301},
		{"ticket": "c", "quantity": 2, "returned": 2, "transferred": 1, "written_off": 1, "issued": [
			{"serial": "S", "holder": "h", "revoked": true, "check_ins": [{"pool": "p", "time": "2027-03-01T10:00:00Z"}]},
{"revoked": true}]}]`
	basket := sale.Basket{
		{Ticket: "a", Quantity: 1},
		{Ticket: "b", Quantity: 3, Returned: 2, Period: 20270301},
		{Ticket: "c", Quantity: 2, Returned: 2, Transferred: 1, WrittenOff: 1, Issued: []sale.IssuedTicket{
			{Serial: "S", Holder: "h", Revoked: true, CheckIns: []sale.Admission{{Pool: "p", Time: firstRelease}}}, {Revoked: true},
		}},
	}
	written, err := json.Marshal(basket)
	require.NoError(t, err)
	assert.JSONEq(t, text, string(written))
	var read sale.Basket
	require.NoError(t, json.Unmarshal([]byte(text), &read))
	assert.Equal(t, basket, read)
}
