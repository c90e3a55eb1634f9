package lifecycle_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Each apply starts a log writer. The race detector watches this topic, and would see two that did so unguarded.
func TestHotEventsAreStartedSideBySide(t *testing.T) {
	t.Parallel()
	r := harness.NewWithRedis(t).Replica()
	events := make([]*pb.Event, 20)
	for i := range events {
		events[i] = r.Event(fmt.Sprintf("{event_id: e%d, tickets: [{ticket_id: t, capacity: 100, hot: true}]}", i))
	}
	results := harness.Rush(len(events), func(i int) string {
		_, err := r.TryApply(events[i])
		return harness.Reason(err)
	})
	assert.Equal(t, map[string]int{"OK": len(events)}, results)
}
