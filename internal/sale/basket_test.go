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
	const text = `[{"ticket": "a", "quantity": 1}, {"ticket": "b", "quantity": 3, "returned": 2, "period": 20270301}]`
	basket := sale.Basket{{Ticket: "a", Quantity: 1}, {Ticket: "b", Quantity: 3, Returned: 2, Period: 20270301}}
	written, err := json.Marshal(basket)
	require.NoError(t, err)
	assert.JSONEq(t, text, string(written))
	var read sale.Basket
	require.NoError(t, json.Unmarshal([]byte(text), &read))
	assert.Equal(t, basket, read)
}
