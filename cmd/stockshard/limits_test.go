package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestLimits(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t)).with("STOCKSHARD_ACTOR=root")
	assert.Equal(t, "No rate limits.\n", sh.ok("limits"))

	sh.ok("limits set buyers 1/h --method Reserve,Extend --per-user")
	sh.ok("limits set web 30/10s --for-service web --for-user u9 --burst 5 --warm-up 20s --fleet")
	shown := sh.ok("limits")
	assert.Regexp(t, `buyers +Extend,Reserve +\(all\) +\(each\) +1/h +1 +- +replica +\S+Z +root \(127.0.0.1\)\n`, shown)
	assert.Regexp(t, `web +\(all\) +web +u9 +30/10s +5 +20s +fleet `, shown)

	sh.ok("reserve concert o1 u1 general")
	assert.Contains(t, sh.fails(exitFailure, "reserve concert o2 u1 general"), `RATE_LIMITED: the rate limit "buyers"`)
	sh.ok("limits remove buyers --actor other")
	sh.ok("reserve concert o2 u1 general")

	assert.Regexp(t, `buyers \(removed\) .* other \(`, sh.ok("limits --removed"))
	var list stockshardv1.ListRateLimitsResponse
	sh.decode(&list, "limits show")
	require.Len(t, list.GetLimits(), 1)

	assert.Contains(t, sh.fails(exitFailure, "limits remove typo"), `no rate limit "typo"`)
	assert.Contains(t, sh.fails(exitFailure, "limits set a 1/s --method Confirm"), "never rate limited")
	for _, rate := range []string{"5", "5/", "x/s", "5/0s", "5/day", "1.5/s"} {
		complaint := sh.fails(exitUsage, "limits set a "+rate)
		assert.Contains(t, complaint, "is not a rate")
		assert.Contains(t, complaint, `"stockshard limits set --help"`)
	}
}
