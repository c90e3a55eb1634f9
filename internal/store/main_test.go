package store

import (
	"os"
	"testing"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }
