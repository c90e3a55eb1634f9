// Package access_test tests tokens, TLS and rate limits.
package access_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
