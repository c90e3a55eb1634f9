// Package event_test tests changes to an event's settings, its calendar and its stock rows.
package event_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
