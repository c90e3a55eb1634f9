package feed

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/reason"
)

// Callers have stored cursors, so these must be read for ever.
var feedGoldenCursors = map[string]Cursor{
	"AgIAK3vR4A":                       {epoch: 1, seq: 1},
	"gMCXnPiotAbgxQj-B5lsTmg":          {epoch: 1_803_902_400_000_000, seq: 70_000, index: 511},
	"DgCGgIAQC2a8IA":                   {epoch: 7, seq: 1, index: 3, mark: 1},
	"gICAgICAgAHexQiAgIDw_____wHnyGBD": {epoch: 1 << 48, seq: 70_000, mark: math.MaxUint32},
}

func TestFeedCursorGolden(t *testing.T) {
	t.Parallel()
	for text, want := range feedGoldenCursors {
		assert.Equal(t, text, want.Text("concert"))
		got, err := ParseCursor("concert", text)
		require.NoError(t, err)
		assert.Equal(t, want, got)

		_, err = ParseCursor("Concert", text)
		assert.Equal(t, reason.InvalidField, reason.Of(err), "another event's")
		for i := range len(text) {
			_, err = ParseCursor("concert", text[:i]+string(text[i]^1)+text[i+1:])
			assert.Equal(t, reason.InvalidField, reason.Of(err), "a typo at %d of %s", i, text)
		}
	}
}

func FuzzFeedCursorText(f *testing.F) {
	for text := range feedGoldenCursors {
		f.Add("concert", text)
		f.Add("concert", text[:len(text)/2])
		f.Add("concert", text+"\n")
	}
	f.Add("", "________________________________")
	f.Fuzz(func(t *testing.T, event, text string) {
		c, err := ParseCursor(event, text)
		switch {
		case err != nil:
			require.Equal(t, reason.InvalidField, reason.Of(err))
			require.Zero(t, c)
		case text == "":
			require.Zero(t, c)
		default:
			require.Equal(t, text, c.Text(event))
		}
	})
}

func FuzzFeedCursorNumbers(f *testing.F) {
	for _, n := range []int64{math.MinInt64, -1, 0, 1, math.MaxInt64} {
		f.Add("e", n, int64(1), int32(1), uint32(0))
		f.Add("e", int64(1), n, int32(1), uint32(n))
		f.Add("e", int64(1), int64(1), int32(n), uint32(1))
	}
	f.Fuzz(func(t *testing.T, event string, epoch, seq int64, index int32, m uint32) {
		want := Cursor{epoch, seq, int64(index % (1 << indexBits)), mark(m)}
		got, err := ParseCursor(event, want.Text(event))
		if epoch < 1 || seq < 1 || want.index < 0 {
			require.Equal(t, reason.InvalidField, reason.Of(err))
			return
		}
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}
