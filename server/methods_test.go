package server

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/access"
	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestEveryMethodHasARole(t *testing.T) {
	t.Parallel()
	dsn := dbtest.New(t)
	_, _, err := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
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
	assert.ElementsMatch(t, registered, slices.Collect(maps.Keys(methods)))
}

func TestOnlyAnAdminIsNeverShed(t *testing.T) {
	as := func(role access.Role) context.Context {
		return context.WithValue(t.Context(), identityKey{}, access.Identity{Name: "someone", Role: role})
	}
	getEvent := methods[pb.AdminService_GetEvent_FullMethodName].class
	assert.Equal(t, admission.Lookup, classFor(as(access.Reader), getEvent))
	assert.Equal(t, admission.Lookup, classFor(as(access.Caller), getEvent))
	assert.Equal(t, admission.Control, classFor(as(access.Admin), getEvent))
	assert.Equal(t, admission.Control, classFor(t.Context(), getEvent), "without credentials")
	assert.Equal(t, admission.Finish, classFor(as(access.Caller), methods[pb.StockService_Confirm_FullMethodName].class))
}
