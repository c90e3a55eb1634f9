// Package admin_test tests the audit and its repairs, exports, deletion and the doctor.
package admin_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
