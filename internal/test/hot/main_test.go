// Package hot_test tests hot tickets, with a Redis that works and with one that fails.
package hot_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
