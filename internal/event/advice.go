package event

import (
	"fmt"
	"math/bits"
)

// RowStats is a stock row with its traffic since the last reshard.
type RowStats struct {
	No        int
	Remaining int64
	Takes     int64 // batches that took from it
	Conflicts int64 // takes that met another batch's write
	Fallbacks int64 // takes that needed other rows too
}

const (
	minTakesToAdvise = 100
	// The share of takes that conflict is proportional to writers / rows. So the measured share
	// says how many rows would bring it down to the wanted share.
	highConflictShare, wantedConflictShare = 0.20, 0.10
	highFallbackShare                      = 0.25
)

// AdviseShards recommends a shard count for a resource, and says why.
func AdviseShards(rows []RowStats) (count int, reason string) {
	var sum RowStats
	for _, row := range rows {
		sum.Remaining += row.Remaining
		sum.Takes += row.Takes
		sum.Conflicts += row.Conflicts
		sum.Fallbacks += row.Fallbacks
	}
	n := len(rows)
	if sum.Takes < minTakesToAdvise {
		return n, fmt.Sprintf("too few takes to judge by: %d of %d", sum.Takes, minTakesToAdvise)
	}
	conflicts, fallbacks := float64(sum.Conflicts)/float64(sum.Takes), float64(sum.Fallbacks)/float64(sum.Takes)
	switch {
	case sum.Remaining == 0:
		return n, "nothing is left to split"
	case fallbacks > highFallbackShare && n > 1:
		// Rows that hold little also cause conflicts, and more rows would hold even less.
		return max(1, n/4), fmt.Sprintf("%.0f%% of takes needed several rows; fewer, fuller rows serve a batch from one", 100*fallbacks)
	case conflicts > highConflictShare && n < maxShardCount:
		wanted := uint(float64(n) * conflicts / wantedConflictShare)
		count = min(maxShardCount, 1<<bits.Len(wanted-1))
		if sum.Remaining < int64(count) {
			return n, fmt.Sprintf("%.0f%% of takes met another batch, but the %d left would not fill %d rows",
				100*conflicts, sum.Remaining, count)
		}
		return count, fmt.Sprintf("%.0f%% of takes met another batch on their row; more rows let batches commit side by side",
			100*conflicts)
	}
	return n, fmt.Sprintf("%.0f%% of takes met another batch and %.0f%% needed several rows, so a change would gain little",
		100*conflicts, 100*fallbacks)
}
