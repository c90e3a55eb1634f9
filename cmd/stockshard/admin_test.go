package main

import (
	"encoding/csv"
	"os/user"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestExamplesApplyAndComeBack(t *testing.T) {
	t.Parallel()
	sh, _ := newService(t, dbtest.New(t))
	for _, event := range []string{"concert", "convention", "giveaway"} {
		apply := "apply ../../examples/events/" + event + ".yaml"
		unchanged := "No changes to " + event + ".\n"

		assert.Contains(t, sh.ok(apply+" --dry-run"), "Dry run")
		assert.Contains(t, sh.fails(exitFailure, "status "+event), "EVENT_NOT_FOUND")
		assert.Contains(t, sh.ok(apply), "create event "+event)
		assert.Equal(t, unchanged, sh.ok(apply))
		assert.Equal(t, unchanged, sh.reading(sh.ok("status --json "+event)).ok("apply -"))
		assert.Equal(t, unchanged, sh.reading(sh.ok(apply+" --json")).ok("apply -"))
	}
	assert.Regexp(t, `\nconcert +1 +0 +no .*\nconvention +3 +2 +no +2026-06-01T04:00:00Z .*\ngiveaway `, sh.ok("status"))
}

func TestApplyNamesTheLine(t *testing.T) {
	t.Parallel()
	sh, _ := newService(t, dbtest.New(t))
	const event = `event_id: e
tickets:
  - {ticket_id: a, capacity: 1}
  - ticket_id: b
    daily_release:
      first_day: 2027-03-01
      days: 1
      time: 10:00
      time_zone: Asia/Shanghay
      quantity: 1
`
	assert.Regexp(t, `^stockshard: stdin:9: INVALID_FIELD: .*Asia/Shanghay`, sh.reading(event).fails(exitFailure, "apply -"))
	assert.Contains(t, sh.reading(event+"hold_tl: 1m\n").fails(exitFailure, "apply -"),
		`stdin:11: unknown key "hold_tl": did you mean hold_ttl?`)
	assert.Contains(t, sh.fails(exitFailure, "apply missing.yaml"), "missing.yaml")
	assert.Contains(t, sh.ok("status"), "No events")
}

func TestChangesAndTheirHistory(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t))
	sh.ok("reserve concert o1 u1 general=2")

	sh.ok("reshard concert general 010 --actor dba")
	status := sh.ok("status concert --rows")
	assert.Contains(t, status, "general: 9998 left in 10 rows")
	assert.Contains(t, status, "Advised shard count: 10 (")
	sh.ok("reshard concert general 1024 --actor dba")
	assert.Less(t, strings.Count(sh.ok("status concert"), "\n"), 24)
	assert.Less(t, strings.Count(sh.ok("status concert --rows"), "\n"), 100)
	assert.Greater(t, strings.Count(sh.ok("status concert --all-rows"), "\n"), 1024)

	sh.with("STOCKSHARD_ACTOR=opérateur").ok("pause concert")
	assert.Contains(t, sh.fails(exitFailure, "reserve concert o2 u2 general"), "SALE_PAUSED")
	sh.ok("resume concert")
	sh.ok("reserve concert o2 u2 general")

	me, err := user.Current()
	require.NoError(t, err)
	var history stockshardv1.ListHistoryResponse
	sh.decode(&history, "history concert")
	require.Len(t, history.GetEntries(), 5)
	for i, actor := range []string{me.Username, "dba", "dba", "opérateur", me.Username} {
		assert.Contains(t, history.GetEntries()[i].GetActor(), actor)
	}
	assert.Regexp(t, `dba.* reshard .*32 -> 10\n`, sh.ok("history concert"))
}

func TestAuditFailsUntilRepaired(t *testing.T) {
	t.Parallel()
	dsn := dbtest.New(t)
	sh := newSale(t, dsn)
	_, err := dbtest.Open(t, dsn).ExecContext(t.Context(), "UPDATE stock SET remaining = remaining + 7 WHERE row_no = 0")
	require.NoError(t, err)

	r := sh.with("STOCKSHARD_REPAIR=true").run("audit concert")
	assert.Equal(t, exitFailure, r.code)
	assert.Contains(t, r.stdout, "Problems:")
	r = sh.run("audit concert --json")
	assert.Equal(t, exitFailure, r.code)
	assert.Contains(t, r.stdout, `"ok": false`)

	assert.Contains(t, sh.ok("audit concert --repair"), "Repaired:")
	assert.Regexp(t, `general +10000 +10000 `, sh.ok("audit concert"))
}

func TestExport(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t))
	sh.ok("reserve concert o1 =1+1 general=2 --confirm")
	sh.ok("reserve concert o2 u2 general")

	lines, err := csv.NewReader(strings.NewReader(sh.ok("export concert"))).ReadAll()
	require.NoError(t, err)
	require.Len(t, lines, 3)
	assert.Equal(t, []string{"concert", "o1", "'=1+1", "CONFIRMED", "general", "2", "0", "2"}, lines[1][:8])
	assert.Equal(t, []string{"concert", "o2", "u2", "HELD", "general", "1", "0", "0"}, lines[2][:8])

	var first stockshardv1.Reservation
	line, _, _ := strings.Cut(sh.ok("export concert --json"), "\n")
	require.NoError(t, protojson.Unmarshal([]byte(line), &first))
	assert.Equal(t, "=1+1", first.GetUserId())

	r := sh.run("export nothing")
	assert.Equal(t, exitFailure, r.code)
	assert.Empty(t, r.stdout)
}

func TestDeleteNeedsConsent(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t))
	sh.ok("reserve concert o1 u1 general")
	assert.Contains(t, sh.fails(exitFailure, "delete concert --yes"), "EVENT_ON_SALE")
	sh.ok("pause concert")

	assert.Contains(t, sh.with("STOCKSHARD_YES=true").reading("concert\n").fails(exitFailure, "delete concert"), "nothing was deleted")

	assert.Equal(t, "Deleted concert and 1 reservation.\n", sh.ok("delete concert --yes"))
	assert.Contains(t, sh.fails(exitFailure, "status concert"), "EVENT_NOT_FOUND")
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	dsn := dbtest.New(t)
	direct := newShell(t).with("STOCKSHARD_DSN=" + dsn)

	r := direct.run("doctor")
	assert.Equal(t, exitFailure, r.code)
	assert.Regexp(t, `(?s)\nschema +FAILURE.*stockshard migrate`, r.stdout)

	sh, addr := newService(t, dsn)
	assert.Regexp(t, `(?s)^Checked directly.*\nschema +OK`, direct.ok("doctor"))
	assert.Regexp(t, `(?s)^Checked through.*\nschema +OK`, sh.ok("doctor"))
	assert.Contains(t, direct.ok("doctor --server "+addr), "Checked through "+addr)
}
