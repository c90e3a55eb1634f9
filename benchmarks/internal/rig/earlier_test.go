//go:build upgrade

package rig

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/release"
)

func TestTheFirstReleaseSellsAndThisBuildAudits(t *testing.T) {
	ctx, current := t.Context(), filepath.Join(t.TempDir(), "stockshard")
	require.NoError(t, release.Compile(ctx, filepath.Join("..", "..", ".."), current))
	// This sale never runs ghz, so any program can stand in for it.
	r, err := Start(ctx, Options{Stockshard: current, Ghz: current, Parent: t.TempDir(), Log: io.Discard})
	require.NoError(t, err)
	defer func() { assert.NoError(t, r.Close()) }()
	first, _, err := r.BuildEarlier(ctx)
	require.NoError(t, err)

	orders, err := r.Run(ctx, Setup{Binary: first}, func(s *Sale) error { return s.Hold(ctx) })
	require.NoError(t, err)
	assert.Equal(t, 1, orders)
}
