//go:build unix

package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/fault/checker"
	"github.com/stockshard/stockshard/internal/test/fault/faults"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/test/fault/traffic"
)

func TestARunThatDidTooLittleFails(t *testing.T) {
	full := newTally()
	full.calls = map[traffic.Kind]int64{
		{RPC: history.Reserve, Outcome: history.SoldOut}:   1,
		{RPC: history.Reserve, Outcome: history.UserLimit}: 1,
	}
	for _, rpc := range history.RPCs {
		full.calls[traffic.Kind{RPC: rpc, Outcome: history.OK}] = 1
	}
	for _, kind := range faults.Kinds {
		full.faults[kind.Name] = 1
	}
	for _, feat := range checker.Feats {
		full.feats[feat] = 1
	}
	require.NoError(t, full.checkCoverage())

	delete(full.calls, traffic.Kind{RPC: history.Extend, Outcome: history.OK})
	delete(full.faults, "frozen MySQL")
	delete(full.feats, checker.SellOut)
	require.EqualError(t, full.checkCoverage(),
		"the run proves too little, as it had no Extend with OK; no frozen MySQL; no events sold to the last unit")
}
