package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var bareUnits = map[time.Duration]string{time.Second: "s", time.Minute: "m", time.Hour: "h"}

// RateLimits lists limits, one a line.
func RateLimits(limits ...*stockshardv1.RateLimit) string {
	if len(limits) == 0 {
		return "No rate limits.\n"
	}
	t := newTable("LIMIT", "METHODS", "SERVICE", "USER", "RATE", "BURST", "WARM-UP", "PER", "CHANGED", "BY")
	for _, l := range limits {
		id, warmUp, period := l.GetLimitId(), none, l.GetPeriod().AsDuration()
		if l.GetRemoved() {
			id += " (removed)"
		}
		if l.GetWarmUp() != nil {
			warmUp = l.GetWarmUp().AsDuration().String()
		}
		per := "replica"
		if l.GetFleet() {
			per = "fleet"
		}
		t.add(id, cmp.Or(strings.Join(l.GetMethods(), ","), "(all)"),
			covered(l.GetService(), l.GetPerService()), covered(l.GetUserId(), l.GetPerUser()),
			fmt.Sprintf("%d/%s", l.GetCalls(), cmp.Or(bareUnits[period], period.String())), l.GetBurst(), warmUp, per,
			showTime(l.GetUpdateTime()), l.GetActor())
	}
	return t.String()
}

func covered(only string, apart bool) string {
	if apart {
		return cmp.Or(only, "(each)")
	}
	return cmp.Or(only, "(all)")
}
