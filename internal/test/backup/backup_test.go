//go:build backup

// Package backup runs the commands of docs/operating/backup.md as they are written, with the real client
// programs, on private servers.
package backup

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestTheManualsCommands(t *testing.T) {
	s := newSite(t)
	recoveries := func(t *testing.T) {
		t.Run("on the same server", func(t *testing.T) { s.recoverOn(t, s.primary) })
		t.Run("on a new server", func(t *testing.T) { s.recoverOn(t, s.spare) })
		t.Run("to just before a mistake", s.undoMistake)
	}
	t.Run("without GTIDs", recoveries)
	s.primary.useGTIDs(t)
	s.spare.useGTIDs(t)
	t.Run("with GTIDs", recoveries)
}

// reset leaves both servers with no sale. The primary gets another application's database,
// whose changes share the log and must stay out of a roll forward.
func (s *site) reset(t *testing.T) {
	t.Helper()
	s.spare.exec(t, "DROP DATABASE IF EXISTS stockshard")
	s.primary.exec(t, "DROP DATABASE IF EXISTS stockshard", "CREATE DATABASE stockshard",
		"DROP DATABASE IF EXISTS other", "CREATE DATABASE other", "CREATE TABLE other.notes (id INT PRIMARY KEY)")
}

// recoverOn loses the primary's database, and brings it back on target: first from the backup alone, and then with the log.
func (s *site) recoverOn(t *testing.T, target *database) {
	s.reset(t)
	folder := t.TempDir()
	var cursorAtBackup, cursorAtLoss string
	laterChanges := []string{"held CONFIRMED v2", "sold CONFIRMED v2", "late CONFIRMED v1"}

	s.primary.serve(t, "sell", func(_ *testing.T, c *harness.Cluster) {
		c.A.Apply("hold_ttl: 1h\ntickets: [{ticket_id: t, capacity: 100, per_user_limit: 10}]")
		c.A.MustBuy("sold", "t=3")
		c.A.MustHold("held", "t=2")
		cursorAtBackup = c.A.OpenFeed("").Expect("sold CONFIRMED v1", "held HELD v1")
	})
	atBackup := s.primary.contents(t)
	s.run(t, folder, "dump")

	s.primary.serve(t, "sell more", func(t *testing.T, c *harness.Cluster) {
		require.Equal(t, harness.OK, c.A.Confirm("held"))
		s.run(t, folder, "copy-log") // The last copy must complete the file that this one leaves unfinished.
		require.Equal(t, harness.OK, c.A.Return("sold", "one", "t=1"))
		s.primary.exec(t, "INSERT INTO other.notes VALUES (1)", "FLUSH BINARY LOGS")
		c.A.MustBuy("late", "t=4")
		cursorAtLoss = c.A.OpenFeed(cursorAtBackup).Expect(laterChanges...)
	})
	atLoss := s.primary.contents(t)
	s.run(t, folder, "copy-log")
	s.primary.exec(t, "DROP DATABASE stockshard")

	s.administer(t, target)
	s.run(t, folder, "restore")
	require.Equal(t, atBackup, target.contents(t))
	target.serve(t, "after a restore", func(_ *testing.T, c *harness.Cluster) {
		c.A.AssertStock(95, 2, 3)
		early := c.A.OpenFeed(cursorAtBackup)
		// These sales take all the numbers that the lost changes had in the feed, and one more.
		for i := range len(laterChanges) + 1 {
			id := fmt.Sprint("new-", i)
			c.A.MustBuy(id, "t=1")
			early.Expect(id + " CONFIRMED v1")
		}
		c.A.OpenFeed(cursorAtLoss).Expect("CURSOR_EXPIRED")
	})

	s.run(t, folder, "restore")
	s.run(t, folder, "read-to-end")
	s.run(t, folder, "apply")
	require.Equal(t, atLoss, target.contents(t))
	target.serve(t, "after a roll forward", func(_ *testing.T, c *harness.Cluster) {
		c.A.AssertStock(92, 0, 8)
		c.A.OpenFeed(cursorAtBackup).Expect(laterChanges...)
		c.A.MustBuy("new", "t=1")
		c.A.OpenFeed(cursorAtLoss).Expect("new CONFIRMED v1")
	})
}

// undoMistake takes its backup in the middle of a sale, so the log fits only if the backup's position is exact.
func (s *site) undoMistake(t *testing.T) {
	s.reset(t)
	folder := t.TempDir()
	var sold int64
	s.primary.serve(t, "sell during the backup", func(t *testing.T, c *harness.Cluster) {
		c.A.Apply(harness.Plenty)
		sold = c.Trade(func() { s.run(t, folder, "dump") }, func() { s.primary.exec(t, "FLUSH BINARY LOGS") })
		c.A.MustBuy("last", "t=1")
	})
	beforeMistake := s.primary.contents(t)
	// The log goes on after the mistake, both in its file and in another.
	s.primary.exec(t, "DELETE FROM stockshard.reservations", "DELETE FROM stockshard.ledger",
		"FLUSH BINARY LOGS", "DELETE FROM stockshard.stock")
	s.run(t, folder, "copy-log")

	found := s.run(t, folder, "find-mistake", "mistake=DELETE FROM `stockshard`.`reservations`")
	words := strings.Fields(found)
	require.Len(t, words, 4, "one transaction's file, position, date and time")
	s.administer(t, s.primary)
	s.run(t, folder, "restore")
	require.NotEqual(t, beforeMistake, s.primary.contents(t))
	s.run(t, folder, "read-to-mistake", "stop_file="+words[0], "stop="+words[1])
	s.run(t, folder, "apply")
	require.Equal(t, beforeMistake, s.primary.contents(t))
	s.primary.serve(t, "after a roll forward", func(t *testing.T, c *harness.Cluster) {
		assert.Equal(t, sold+1, c.A.Balance("t").Sold)
	})
}
