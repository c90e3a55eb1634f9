package feed_test

import (
	"fmt"
	"testing"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// What is lost from a feed can't be put back. A repair keeps all that follows the
// damage, and readers who would skip any of it are told so.
func TestFeedDriftIsRepaired(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		drift    string
		kept     int // the first of five changes
		newEpoch bool
	}{
		"first lost":        {drift: "DELETE FROM changes WHERE seq <= 2", kept: 2},
		"middle lost":       {drift: "DELETE FROM changes WHERE seq = 3", kept: 3},
		"last lost":         {drift: "DELETE FROM changes WHERE seq = 5", kept: 5},
		"number used twice": {drift: "UPDATE changes SET seq = 3 WHERE seq = 2", kept: 3},
		"unreadable":        {drift: "UPDATE changes SET reservations = 'oops' WHERE seq = 2", kept: 2},
		"last_seq low":      {drift: "UPDATE feeds SET last_seq = 2"},
		"trimmed_seq high":  {drift: "UPDATE feeds SET trimmed_seq = 4"},
		"head lost":         {drift: "DELETE FROM feeds", newEpoch: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartAt(t, noon, harness.OneTicket(9))
			cursors := placeHolds(c, 5)
			c.Exec(tt.drift)
			c.B.FindAndRepair("change feed")

			c.A.MustHold("o5", "t=1")
			change := func(i int) string { return fmt.Sprintf("o%d HELD v1", i) }
			reader := c.B.OpenFeed("")
			for i := tt.kept; i <= 5; i++ {
				reader.Expect(change(i))
			}
			for i, cursor := range cursors {
				want := change(i + 1)
				if i+1 < tt.kept || tt.newEpoch {
					want = "CURSOR_EXPIRED"
				}
				c.B.OpenFeed(cursor).Expect(want)
			}
		})
	}
}
