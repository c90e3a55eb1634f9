package main

import (
	"bufio"
	"context"
	"database/sql"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func TestRun(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv(dbtest.EnvDSN, "")

	// A command that runs until it is interrupted keeps a private server up.
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	output, stdout := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer stdout.Close()
		code, err := run(ctx, []string{"sh", "-c", `echo "$STOCKSHARD_TEST_DSN"; exec sleep 120`}, stdout, io.Discard)
		assert.NoError(t, err)
		exit <- code
	}()
	dsn, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	db, err := sql.Open("mysql", strings.TrimSpace(dsn))
	require.NoError(t, err)
	defer db.Close()
	conn, err := db.Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()

	// With the variable set, further commands use that server and leave it running.
	for status, want := range map[string]int{"0": 0, "3": 3} {
		var stdout strings.Builder
		code, err := run(t.Context(), []string{"sh", "-c", `echo "$STOCKSHARD_TEST_DSN"; exit ` + status}, &stdout, io.Discard)
		require.NoError(t, err)
		assert.Equal(t, want, code)
		assert.Equal(t, dsn, stdout.String())
	}
	require.NoError(t, conn.PingContext(t.Context()))

	interrupt()
	assert.Equal(t, 128+15, <-exit)
	require.Error(t, conn.PingContext(t.Context()))
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestNoCommand(t *testing.T) {
	code, err := run(t.Context(), nil, io.Discard, io.Discard)
	require.ErrorContains(t, err, "usage")
	assert.Equal(t, 2, code)

	code, err = run(t.Context(), []string{"no-such-command"}, io.Discard, io.Discard)
	require.ErrorContains(t, err, "no-such-command")
	assert.Equal(t, 127, code)
}
