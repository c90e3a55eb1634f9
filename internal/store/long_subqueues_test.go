package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestLongSubqueuesKeepWhatTheLatestReadFound(t *testing.T) {
	t.Parallel()
	var long longSubqueues
	now := time.Now()
	long.set("e", []string{"a", "b"}, 1, now)

	long.set("e", nil, 1, now.Add(-time.Second))
	assert.Equal(t, []string{"a", "b"}, long.of("e"), "a slow read saw no long subqueue")
	long.set("e", []string{"a"}, 1, now.Add(-time.Second))
	assert.Equal(t, []string{"a", "b"}, long.of("e"), "a slow read saw only one")

	long.set("e", []string{"b"}, 1, now.Add(time.Second))
	assert.Equal(t, []string{"b"}, long.of("e"))
	long.set("e", nil, 1, now.Add(2*time.Second))
	assert.Empty(t, long.of("e"))
	assert.Empty(t, long.events())
}

func TestLongSubqueuesForgetAnEventThatNothingReads(t *testing.T) {
	t.Parallel()
	var long longSubqueues
	long.set("idle", []string{"a"}, 1, time.Now().Add(-2*longMemory))
	long.set("busy", []string{"a"}, 1, time.Now())

	assert.Equal(t, []string{"busy"}, long.events())
	assert.Empty(t, long.of("idle"))
}
