//go:build unix

package faults

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAShortRunHasEveryKind(t *testing.T) {
	seen := make(map[string]bool)
	for n := range Kinds {
		seen[deal(1, n).Name] = true
	}
	assert.Len(t, seen, len(Kinds))
}

func TestOneFaultInTenIsAFailover(t *testing.T) {
	for seed := range uint64(10) {
		failovers := 0
		for n := range 500 {
			if deal(seed, n).IsFailover() {
				failovers++
			}
		}
		assert.Equal(t, 50, failovers)
	}
}

func TestASlowRecoveryFails(t *testing.T) {
	r := Report{Kind: Kind{ResumeWithin: resumeWithin}, Resumed: 5 * time.Second}
	require.NoError(t, r.checkResumed())
	r.Resumed += time.Millisecond
	require.EqualError(t, r.checkResumed(), "selling resumed 5.001s after the promotion, and the limit is 5s")
}
