package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/sheet"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// inFile writes a file, and returns its path.
func inFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// newShop starts a service with the event "shop".
func newShop(t *testing.T) shell {
	t.Helper()
	sh, _ := newService(t, dbtest.New(t))
	sh.reading(`
event_id: shop
per_user_limit: 2
tickets: [{ticket_id: mug, capacity: 10}, {ticket_id: tour, capacity: 5, per_holder_limit: 1}]
allocations: [{allocation_id: club, set_aside: [{id: mug, quantity: 2}]}]`).ok("apply -")
	return sh
}

func TestCodesAreGeneratedLoadedAndRevoked(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	path := filepath.Join(t.TempDir(), "codes.xlsx")
	sh.ok("codes generate shop club 10001 --output " + path)
	assert.Contains(t, sh.fails(exitFailure, "codes generate shop club 1 --output "+path), "file exists")
	assert.Equal(t, "Added 0 codes to club. It had 10001 of the file's already, and the file repeated 0.\n",
		sh.ok("codes add shop club "+path))

	members := sh.reading("\ufeffMembers 2027;\r\nName;Access Code\r\nAnn;ann-1\r\n;\r\nAnn;ANN-1\r\nBob;bob-2\r\n")
	assert.Equal(t, "Added 2 codes to club. It had 0 of the file's already, and the file repeated 1.\n",
		members.ok("codes add shop club -"))
	sh.ok("reserve shop a1 ann mug=1 --access-code Ann-1")
	assert.Equal(t, "Revoked 1 code, and didn't find 1.\n", sh.reading("bob-2\ncy-3\n").ok("codes revoke shop -"))
	assert.Contains(t, sh.run("reserve shop b1 bob mug=1 --access-code bob-2").stderr, "CODE_INVALID")

	tooLong := sh.reading("code\ndan-4\n" + strings.Repeat("x", 129))
	assert.Contains(t, tooLong.fails(exitFailure, "codes add shop club -"), "stdin:3: the code is 129 bytes long")
	assert.Contains(t, sh.run("reserve shop d1 dan mug=1 --access-code dan-4").stderr, "CODE_INVALID", "nothing of a bad file is added")
}

func TestImportPassesLimitsButNeverStockAndIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	sh.ok("pause shop")
	const header = "Order;User;Ticket;Qty;Status;Holder\n"
	const orders = header + "007;ann;mug;3;;\n007;ann;tour;1;;A1\n007;ann;tour;1;;A2\n008;bob;mug;1;held;\n009;cy;mug;9;Cancelled;\n"
	for lines, want := range map[string]string{
		"010;dan;mug;5;;":       `stdin:7: order "010": the file needs 9 of "mug" by here, but only 8 are on sale`,
		"010;dan;cap;1;;":       `stdin:7: order "010": the event has no ticket "cap"`,
		"010;dan;tour;1;;":      `stdin:7: order "010": ticket "tour" is limited per holder`,
		"010;dan;mug;1,0;;":     `stdin:7: the quantity "1,0" is not a whole number`,
		"010;dan;mug;1;paid?;":  `stdin:7: the state "paid?" is unknown`,
		"008;bob;mug;1;held;":   `stdin:7: order "008", from line 5, has ticket "mug" twice`,
		"008;eve;tour;1;held;E": `stdin:7: order "008" has another user or state on line 5`,
	} {
		assert.Contains(t, sh.reading(orders+lines).fails(exitFailure, "import shop -"), want)
	}
	assert.Contains(t, sh.reading(orders).ok("import shop - --dry-run"), "would import 2 orders. The event had 0")

	assert.Equal(t, "Imported 2 orders. The event had 0 of the file's already. Skipped 1 line with no tickets.\n",
		sh.reading(orders).ok("import shop -"))
	assert.Contains(t, sh.reading(orders).ok("import shop -"), "Imported 0 orders. The event had 2")
	assert.Contains(t, sh.reading(sh.ok("export shop")).ok("import shop -"), "Imported 0 orders. The event had 2")
	assert.Regexp(t, `(?m)^mug +PAUSED +10 +4 +1 +3 +0\b`, sh.ok("status shop"))
}

func TestAdjustVoidAndSettle(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	assert.Contains(t, sh.ok("adjust shop delivery-1 mug=+5 --reason found"), "ticket mug: +5, so 8 -> 13 available")
	sh.ok("reserve shop 000000123 12E45 mug=2 --confirm")
	sh.ok("reserve shop o2 李娜 mug=1 --confirm")

	bots := sh.reading("User ID\n12E45\nnobody\n")
	assert.Contains(t, bots.ok("void shop --users-file - --reason bots --dry-run"), "000000123")
	assert.Contains(t, sh.ok("get shop 000000123"), "CONFIRMED")
	bots.ok("void shop --users-file - --reason bots")
	assert.Contains(t, sh.ok("get shop 000000123"), "RETURNED")
	assert.Contains(t, sh.ok("history shop"), "bots")
	assert.Contains(t, sh.ok("orders 李娜"), "o2")

	var settled stockshardv1.GetSettlementResponse
	sh.decode(&settled, "settlement shop --time-zone UTC")
	var sold, returned int64
	for _, line := range settled.GetLines() { // Midnight may have passed.
		sold, returned = sold+line.GetSold(), returned+line.GetReturned()
	}
	assert.Equal(t, []int64{3, 2}, []int64{sold, returned})

	exported, err := sheet.Open("f.xlsx", strings.NewReader(sh.ok("export shop --format xlsx")))
	require.NoError(t, err)
	rows, err := exported.Table(sheet.Column{Names: []string{"reservation_id"}}, sheet.Column{Names: []string{"user_id"}})
	require.NoError(t, err)
	assert.Equal(t, []sheet.Row{{Line: 2, Cells: []string{"000000123", "12E45"}}, {Line: 3, Cells: []string{"o2", "李娜"}}}, rows)
}

func TestApplyChecksEveryFileOfAFolderBeforeItAppliesAny(t *testing.T) {
	t.Parallel()
	sh, _ := newService(t, dbtest.New(t))
	dir := t.TempDir()
	inFile(t, dir, "a.yaml", "event_id: a\ntickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 1}]")
	inFile(t, dir, "notes.txt", "not an event")
	inFile(t, dir, "b.yml", "event_id: b\ntickets:\n- {ticket_id: t, capacity: -1}")
	assert.Contains(t, sh.fails(exitFailure, "apply "+dir), "b.yml:3: ")
	sh.fails(exitFailure, "availability a")

	inFile(t, dir, "b.yml", "event_id: b\ntickets: [{ticket_id: t, capacity: 7}]")
	sh.ok("apply " + dir)
	assert.Regexp(t, `(?s)a +u .*b +t +ON_SALE +7`, sh.ok("availability a b"))

	fewer := sh.reading("event_id: a\ntickets: [{ticket_id: t, capacity: 1}]")
	assert.Contains(t, fewer.fails(exitFailure, "apply - --fail-on-warning"), "1 ticket (u) will be dropped")
	assert.Contains(t, fewer.ok("apply -"), "1 ticket (u) will be dropped")
}

func TestExtendSaysThatItWasCutShort(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	sh.ok("reserve shop o1 ann mug=1")
	assert.NotContains(t, sh.ok("extend shop o1 --hold-ttl 30m"), "max_hold_ttl")
	assert.Contains(t, sh.ok("extend shop o1 --hold-ttl 7d"), "max_hold_ttl")
	assert.Contains(t, sh.reading("event_id: e\nmax_hold_ttl: 7d\ntickets: [{ticket_id: t, capacity: 1}]").ok("apply -"),
		"max_hold_ttl 168h")
}
