// Package lifecycle_test tests a replica's start, health and stop, and what callers see of an outage.
package lifecycle_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
