package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestConnectionAgeOfZeroMeansNoLimit(t *testing.T) {
	t.Parallel()
	assert.Negative(t, (&serveFlags{}).config("").MaxConnectionAge)
	assert.Equal(t, time.Minute, (&serveFlags{MaxConnectionAge: time.Minute}).config("").MaxConnectionAge)
}
