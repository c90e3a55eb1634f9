// Package purchase_test tests buying, holds, returns and listings, and the guards that keep them right.
package purchase_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
