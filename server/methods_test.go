package server

import (
	"log/slog"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/dbtest"
	"github.com/stockshard/stockshard/internal/store"
)

func TestEveryMethodHasARole(t *testing.T) {
	t.Parallel()
	dsn := dbtest.New(t)
	_, _, err := store.Migrate(t.Context(), dsn)
	require.NoError(t, err)
	s, err := Start(t.Context(), Config{DSN: dsn, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer func() { assert.NoError(t, s.Stop(t.Context())) }()

	var registered []string
	for service, info := range s.grpc.GetServiceInfo() {
		for _, method := range info.Methods {
			registered = append(registered, "/"+service+"/"+method.Name)
		}
	}
	assert.ElementsMatch(t, registered, slices.Collect(maps.Keys(roles)))
}
