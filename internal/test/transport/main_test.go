// Package transport_test tests what happens between a caller's gRPC library and a replica: how
// connections age, and what the published service config does.
package transport_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
