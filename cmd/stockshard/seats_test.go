package main

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestSeatsAreChosenMovedImportedAndShown(t *testing.T) {
	t.Parallel()
	sh, _ := newService(t, dbtest.New(t))
	sh.ok("apply ../../examples/events/theatre.yaml")
	assert.Regexp(t, `(?s)fri +A-5 .*fri-child +A-7 `, sh.ok("reserve theatre o1 ann fri=2 fri-child --confirm"))
	sh.ok("reserve theatre o2 bob fri:B-6@bo fri:B-7@bea")
	assert.Contains(t, sh.fails(exitFailure, "reserve theatre o3 cy fri:B-7 fri:C-8"), "SEAT_TAKEN: the order asks for 2 seats (B-7, C-8)")
	sh.ok("amend theatre o1 move --remove fri:A-5 --add fri:A-8")

	const orders = "order,user,ticket,qty,seat\no4,dee,season,1,C-1\no4,dee,season,1,C-2\n"
	for line, want := range map[string]string{"o5,eve,sat,1,C-2": `seat "C-2" of "saturday" is`, "o5,eve,sat,1,": "it needs a seat"} {
		assert.Contains(t, sh.reading(orders+line).fails(exitFailure, "import theatre -"), want)
	}
	sh.reading(orders).ok("import theatre -")
	assert.Contains(t, sh.ok("export theatre --issued"), ",C-2\n")

	sh.await("seats theatre friday", regexp.QuoteMeta(`ROW  NUMBERS   SEATS
A    1-12      .....###....
B    1-6 7-14  .....h h.......
C    1-16      ##.....xx.......

33 free (.), 2 held (h), 5 sold (#), 2 blocked (x)
`))
	assert.Contains(t, sh.fails(exitFailure, "reserve theatre o6 fay fri=9"), "NO_ADJACENT_SEATS")
	sh.ok("reserve theatre o6 fay fri=9 --allow-split")
}

func TestABadPlanIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	sh, _ := newService(t, dbtest.New(t))
	const plan = "event_id: e\ntickets:\n- ticket_id: t\n  seat_rows:\n  - {name: A, first: 1, last: 9}\n"
	assert.Regexp(t, `stdin:6: .*both have seat A-9`, sh.reading(plan+"  - {name: A, first: 9, last: 12}").fails(exitFailure, "apply -"))
	assert.Regexp(t, `stdin:8: .*"B-1" is in none`, sh.reading(plan+"  blocked_seats:\n  - A-1\n  - B-1").fails(exitFailure, "apply -"))
}
