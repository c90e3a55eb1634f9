package batch

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// together has each member of a convoy order its id, after before has returned true for that id.
func (r *rig) together(before func(id string) bool, ids ...string) {
	go Together(r.t.Context(), len(ids), func(ctx context.Context, i int) {
		if before(ids[i]) {
			r.Submit(ctx, "show", order(ids[i]))
		}
	})
}

func TestAConvoySharesOneBatch(t *testing.T) {
	withRig(t, 16, func(t *testing.T, r *rig) {
		r.together(func(id string) bool { return id != "refused on the way" }, "a", "refused on the way", "b", "c")
		require.Len(t, r.batches(), 1)
		assert.ElementsMatch(t, []string{"a", "b", "c"}, r.batches()[0])
	})
}

func TestAConvoyLeavesWithoutAMemberThatIsStuck(t *testing.T) {
	withRig(t, 16, func(t *testing.T, r *rig) {
		stuck := make(chan bool)
		r.together(func(id string) bool { return id != "late" || <-stuck }, "a", "late")
		require.Empty(t, r.batches())
		time.Sleep(maxConvoyWait)
		require.Equal(t, [][]string{{"a"}}, r.batches())
		stuck <- true
		assert.Equal(t, [][]string{{"a"}, {"late"}}, r.batches())
	})
}
