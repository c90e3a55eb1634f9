package store

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestValuesAreWrittenAsLiterals(t *testing.T) {
	t.Parallel()
	inTokyo := time.Date(2030, 1, 2, 9, 4, 5, 6_999, time.FixedZone("JST", 9*60*60))
	for want, got := range map[string]*statement{
		`'order-1 "?"'`:                new(statement).str(`order-1 "?"`),
		"'',x'27',x'5c',x'c3a9',x'00'": new(statement).strs([]string{"", "'", `\`, "é", "\x00"}),
		"-9223372036854775808":         new(statement).int(math.MinInt64),
		"1,0":                          new(statement).comma(0).bool(true).comma(1).bool(false),
		"'2030-01-02 00:04:05.000006'": new(statement).time(inTokyo),
		"NULL":                         new(statement).time(time.Time{}),
	} {
		assert.Equal(t, want, got.String())
	}
}

func TestTheDatabaseReadsEveryByteBackInAnySQLMode(t *testing.T) {
	t.Parallel()
	db := dbtest.Open(t, dbtest.New(t))
	db.SetMaxOpenConns(1)
	for _, mode := range []string{"", "NO_BACKSLASH_ESCAPES", "ANSI"} {
		_, err := db.ExecContext(t.Context(), "SET sql_mode = '"+mode+"'")
		require.NoError(t, err)
		for b := range 256 {
			want := string([]byte{byte(b), 'a', byte(b)})
			var got string
			require.NoError(t, db.QueryRowContext(t.Context(), new(statement).sql("SELECT ").str(want).String()).Scan(&got))
			require.Equal(t, want, got, "in mode %q", mode)
		}
	}
}

func TestABasketIsWrittenAsItsJSON(t *testing.T) {
	t.Parallel()
	for _, basket := range []sale.Basket{
		{},
		{{Ticket: "seat", Quantity: 1}, {Ticket: strings.Repeat("a._-", 16), Quantity: 10_000, Returned: 9, Period: 20300102}},
	} {
		want, err := json.Marshal(basket)
		require.NoError(t, err)
		assert.Equal(t, "'"+string(want)+"'", new(statement).items(basket).String())
	}
	assert.Panics(t, func() { new(statement).items(sale.Basket{{Ticket: "it's"}}) }, "a ticket id is written unescaped")
}
