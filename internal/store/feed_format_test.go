package store

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

var (
	feedStamp = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

	// Databases hold rows like this one, so it must be read for ever.
	feedGoldenRow = "01" +
		"0ce8aea2e58d9506616e6e12434f4e4649524d4544000602ff9b9c39020202000406646179a09c01020c636f75706f6e0200" +
		"027104626f0c515545554544000202000280c0e4e9cfaedffd060002066461790200" +
		"0272001052454a454354454410534f4c445f4f55540400000000"
	feedGoldenChanges = []*sale.Reservation{
		{
			ID: "订单", User: "ann", State: sale.Confirmed, Version: 3, UpdateTime: feedStamp,
			CreateTime: feedStamp.Add(-time.Minute), Deadline: feedStamp.Add(time.Microsecond), ConfirmTime: feedStamp,
			Items: sale.Basket{{Ticket: "day", Quantity: 10_000, Returned: 1}, {Ticket: "coupon", Quantity: 1}},
		},
		{
			ID: "q", User: "bo", State: sale.Queued, Version: 1, UpdateTime: feedStamp,
			CreateTime: feedStamp, Deadline: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC), Items: sale.Basket{{Ticket: "day", Quantity: 1}},
		},
		{ID: "r", State: sale.Rejected, Reason: reason.SoldOut, Version: 2, UpdateTime: feedStamp},
	}
)

func TestFeedFormatGolden(t *testing.T) {
	t.Parallel()
	row := encodeChanges(feedStamp, feedGoldenChanges)
	require.Equal(t, feedGoldenRow, hex.EncodeToString(row))
	got, err := decodeChanges(feedStamp, row)
	require.NoError(t, err)
	assert.Equal(t, feedGoldenChanges, got)

	for n := range row {
		if got, err := decodeChanges(feedStamp, row[:n]); err == nil {
			assert.Equal(t, row[:n], encodeChanges(feedStamp, feedGoldenChanges[:len(got)]), "a cut is unseen only between reservations")
		}
	}
	row[0]++
	_, err = decodeChanges(feedStamp, row)
	assert.ErrorIs(t, err, errBadChanges)
}

func FuzzFeedFormat(f *testing.F) {
	row := encodeChanges(feedStamp, feedGoldenChanges)
	for n := 0; n <= len(row); n += 7 {
		f.Add(row[:n])
	}
	f.Add(row)
	f.Add([]byte("\x01\x00\x00\x00\x00\x00\x00\x00\x00\xfe\xff\xff\xff\xff\xff\xff\xff\x7f")) // claims endless items
	f.Fuzz(func(t *testing.T, data []byte) {
		list, err := decodeChanges(feedStamp, data)
		if err != nil {
			require.ErrorIs(t, err, errBadChanges)
			return
		}
		again, err := decodeChanges(feedStamp, encodeChanges(feedStamp, list))
		require.NoError(t, err)
		require.Equal(t, list, again)
	})
}
