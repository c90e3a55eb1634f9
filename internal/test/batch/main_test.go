// Package batch_test tests the Batch call, which carries many commands.
package batch_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
