package main

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestARealNameTicketsLife(t *testing.T) {
	t.Parallel()
	sh, _ := newService(t, dbtest.New(t))
	sh.ok("apply ../../examples/events/real-name.yaml")
	serialOf := func(output, holder string) string {
		match := regexp.MustCompile(`([A-Z2-7]{26}) +` + holder + ` +no`).FindStringSubmatch(output)
		require.NotNil(t, match, output)
		return match[1]
	}

	sold := sh.ok("reserve expo o1 u1 sat@ann sat@bo@mail,1/2 --confirm --metadata note==a;b,c")
	assert.Regexp(t, `\nnote +=a;b,c\n`, sold)
	assert.Contains(t, sh.fails(exitFailure, "reserve expo o2 u2 weekend@ann"), "HOLDER_LIMIT")
	swapped := sh.ok("amend expo o1 a1 --remove sat@ann --add sun@ann")
	assert.Contains(t, swapped, "sat=2 (1 returned), sun=1")
	given := sh.ok("transfer expo o1 o2 u2 sat/" + serialOf(sold, "bo@mail,1/2") + "@=cy")
	assert.Contains(t, given, "sat=2 (1 returned, 1 transferred)")

	assert.Contains(t, sh.fails(exitFailure, "check-in expo "+serialOf(sold, "ann")+" s1"), "SERIAL_REVOKED")
	assert.Contains(t, sh.ok("check-in expo "+serialOf(swapped, "ann")+" s1 --pool sunday"), "Admitted.")
	assert.Contains(t, sh.fails(exitFailure, "check-in expo "+serialOf(swapped, "ann")+" s2"), "ALREADY_CHECKED_IN")
	assert.Contains(t, sh.ok("return expo o1 r1 sun --write-off"), "sun=1 (1 written off)")

	assert.Contains(t, sh.ok("export expo --issued"), "\nexpo,o2,u2,CONFIRMED,sat,"+serialOf(given, "=cy")+",'=cy,false,,\n")
	assert.Contains(t, sh.ok("export expo --details"), `,1,0,,false,"{""note"":""=a;b,c""}"`)
	assert.Contains(t, sh.fails(exitFailure, "erase --holder ann"), "nothing was erased: confirm at a terminal")
	assert.Equal(t, "Erased the id from 1 reservation.\n", sh.ok("erase --holder ann --yes"))
	assert.NotContains(t, sh.ok("get expo o1"), "ann")
	sh.ok("audit expo")

	for line, want := range map[string]string{
		"amend expo o1 a2": "give --add, --remove or both", "reserve expo o3 u3 sat=2@ann": "one for each", "erase": "--user",
	} {
		assert.Contains(t, sh.fails(exitUsage, line), want)
	}
}
