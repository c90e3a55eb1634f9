package gcpace

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyASmallHeapGetsMoreRoom(t *testing.T) {
	const mib = 1 << 20
	for live, want := range map[uint64]int{0: 400, 8 * mib: 400, 12 * mib: 300, 20 * mib: 200, 21 * mib: 100, 4096 * mib: 100} {
		assert.Equal(t, want, percent(live), "with %d MiB alive", live/mib)
	}
}
