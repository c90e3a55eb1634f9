package seat_test

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/proptest"
)

func TestMain(m *testing.M) { os.Exit(proptest.Main(m)) }
