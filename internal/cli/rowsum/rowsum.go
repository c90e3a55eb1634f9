// Package rowsum adds up the stock rows that GetEvent returns.
package rowsum

import stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"

// Remaining returns the units that are left in a stock's rows. That leaves out its hot share.
func Remaining(stock *stockshardv1.Stock) int64 {
	return Of(stock, (*stockshardv1.StockRow).GetRemaining)
}

// Of adds up one figure of a stock's rows.
func Of(stock *stockshardv1.Stock, figure func(*stockshardv1.StockRow) int64) (sum int64) {
	for _, row := range stock.GetRows() {
		sum += figure(row)
	}
	return sum
}
