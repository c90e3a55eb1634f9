//go:build vitess

// Package vitess_test tests what is particular to Vitess. Only make test-vitess runs it.
package vitess_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
