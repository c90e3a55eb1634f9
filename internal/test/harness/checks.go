package harness

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// Main is [dbtest.Main], and also fails if the tests leave a goroutine running. A package declares:
//
//	func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
func Main(m *testing.M) int {
	code := dbtest.Main(m)
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// checkAtEnd adds the closing checks. They run once the replicas have stopped.
func (c *Cluster) checkAtEnd() {
	untagged := c.Proxy.Record(c.T, dbtest.Every("", tag.Untagged, tag.Untagged.Begin()))
	c.T.Cleanup(func() {
		assert.Empty(c.T, slices.DeleteFunc(untagged.Statements(), isFromDriver), "a replica sent statements with no tag")
		c.auditAll()
	})
}

// isFromDriver recognizes the statement with which the driver applies a DSN's parameters.
// It is part of connecting, so the store has no way to tag it.
func isFromDriver(s dbtest.Statement) bool { return s.Tag == "" && strings.HasPrefix(s.SQL, "SET ") }

func (c *Cluster) auditAll() {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	s, err := store.Open(ctx, connect.Source{DSN: c.DSN}, store.MinConnections, slog.New(slog.DiscardHandler))
	require.NoError(c.T, err)
	defer s.Close()
	events, err := s.Events(ctx, "", 10_000)
	require.NoError(c.T, err)
	for _, event := range events {
		if !event.Deleting {
			report, err := s.Audit(ctx, event.ID, func(context.Context) error { return nil })
			require.NoError(c.T, err)
			assert.Empty(c.T, report.Problems, "the closing audit of %s", event.ID)
		}
	}
}
