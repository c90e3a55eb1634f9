package checker_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/fault/checker"
	"github.com/stockshard/stockshard/internal/test/fault/history"
)

func buyShirt(order string) history.Request {
	return history.Request{RPC: history.Reserve, Order: order, User: order, Items: history.Basket{history.Shirt: 1}, Confirm: true}
}

func TestStockThatIsSetAside(t *testing.T) {
	allocation := history.Allocation{Shirts: 3, Codes: 1}
	var coded []history.Request
	for i := 0; len(coded) <= history.OrdersPerCode; i++ {
		if order := fmt.Sprint("o", i); allocation.CodeOf(order) != "" {
			coded = append(coded, buyShirt(order))
		}
	}
	for name, tc := range map[string]struct {
		broken []checker.Rule
		write  func(*script)
	}{
		"each is refused the other's stock": {nil, func(s *script) {
			s.call(buyShirt("public"), history.SoldOut)
			s.do(coded[1], history.Confirmed)
			s.call(coded[2], history.CodeUsed)
		}},
		"an order without a code takes it": {
			[]checker.Rule{checker.Oversold}, func(s *script) { s.do(buyShirt("public"), history.Confirmed) },
		},
		"a code is used too often": {[]checker.Rule{checker.OverLimit}, func(s *script) {
			s.do(coded[1], history.Confirmed)
			s.do(coded[2], history.Confirmed)
		}},
		"a code is refused too soon":  {[]checker.Rule{checker.FalseRefusal}, func(s *script) { s.call(coded[1], history.CodeUsed) }},
		"a code is refused its stock": {[]checker.Rule{checker.FalseRefusal}, func(s *script) { s.call(coded[1], history.SoldOut) }},
	} {
		t.Run(name, func(t *testing.T) {
			_, broken := check(false, func(s *script) {
				s.event.Allocation = allocation
				s.do(buy("seats", "sam", 2), history.Confirmed)
				s.do(coded[0], history.Confirmed)
				tc.write(s)
			})
			assert.Equal(t, tc.broken, broken)
		})
	}
}
