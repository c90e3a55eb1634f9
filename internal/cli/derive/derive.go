// Package derive works out what the API's messages imply, but don't state.
package derive

import (
	"slices"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Remaining returns the units that are left in a stock's rows. That leaves out its hot share.
func Remaining(stock *stockshardv1.Stock) int64 {
	return Sum(stock, (*stockshardv1.StockRow).GetRemaining)
}

// Sum adds up one figure of a stock's rows.
func Sum(stock *stockshardv1.Stock, figure func(*stockshardv1.StockRow) int64) (sum int64) {
	for _, row := range stock.GetRows() {
		sum += figure(row)
	}
	return sum
}

// NeedHolders says of each ticket whether it is under a limit per holder, its own or a pool's.
func NeedHolders(e *stockshardv1.Event) map[string]bool {
	limited := make(map[string]bool)
	for _, p := range e.GetPools() {
		limited[p.GetPoolId()] = p.GetPerHolderLimit() > 0
	}
	need := make(map[string]bool)
	for _, t := range e.GetTickets() {
		need[t.GetTicketId()] = t.GetPerHolderLimit() > 0 ||
			slices.ContainsFunc(t.GetDraws(), func(d *stockshardv1.Draw) bool { return limited[d.GetPoolId()] })
	}
	return need
}
