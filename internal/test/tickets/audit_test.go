package tickets_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestDriftInSerialsAndHoldersIsRepaired(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(5, 5))
	c.A.MustBuy("ann", "sat@ann sun@amy")
	ok(t, c.A.Transfer("ann", "bob", "sun@bob"))
	serial := c.A.Serials("ann")[0]

	for statement, problem := range map[string]string{
		"DELETE FROM serials WHERE serial = '" + serial + "'":                                    "no gate can find it",
		"UPDATE serials SET reservation_id = 'bob' WHERE serial = '" + serial + "'":              "which doesn't have it",
		"INSERT INTO serials (event_id, serial, reservation_id) VALUES ('e', 'FORGED', 'ann')":   "which doesn't have it",
		"DELETE FROM holder_allowances WHERE holder_id = 'ann'":                                  `holder "ann"`,
		"UPDATE holder_allowances SET used = 1, cap = NULL WHERE holder_id = 'amy' AND used = 0": `holder "amy"`,
	} {
		c.Change(statement)
		assert.NotContains(t, fmt.Sprint(c.A.Audit().GetProblems()), serial)
		c.B.FindAndRepair(problem)
	}
	assert.Equal(t, "HOLDER_LIMIT", c.A.BuyNew("again", "sat@ann"))
	c.A.MustBuy("amy", "sun@amy")
	ok(t, c.A.CheckIn(serial, "scan", ""))
}

func TestDamagedSettingsAreMendedWithTransfersAndWriteOffs(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(5, 5))
	c.A.MustBuy("ann", "weekend@ann sat@amy")
	ok(t, c.A.Transfer("ann", "bob", "weekend@bob"))
	ok(t, c.A.WriteOff("ann", "off", "sat=1"))
	c.Change("UPDATE events SET settings = 'junk'")

	c.B.Apply(convention(5, 5))

	c.B.AssertBalance("saturday", harness.Balance{Released: 5, Available: 3, Sold: 1, Lapsed: 1})
}

func TestDeletingAnEventLeavesNoneOfItsTickets(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(5, 5))
	c.A.MustBuy("ann", "sat@ann")
	ok(t, c.A.Amend("ann", "swap", "sun@ann", "sat@ann"))
	ok(t, c.A.CheckIn(c.A.Serials("ann")[0], "scan", ""))
	c.B.PauseAndDelete()
	for _, table := range []string{"serials", "check_ins", "amendments", "holder_allowances"} {
		assert.Zero(t, c.Count(table), table)
	}
}
