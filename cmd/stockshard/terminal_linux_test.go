package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// terminalWith returns a terminal at which answer has been typed.
func terminalWith(t *testing.T, answer string) *os.File {
	t.Helper()
	open := func(name string) *os.File {
		f, err := os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0)
		require.NoError(t, err)
		t.Cleanup(func() { f.Close() })
		return f
	}
	keyboard := open("/dev/ptmx")
	require.NoError(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	terminal := open(fmt.Sprintf("/dev/pts/%d", n))
	_, err = keyboard.WriteString(answer)
	require.NoError(t, err)
	return terminal
}

func TestDeleteAsksForTheID(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t))
	sh.ok("pause concert")
	answer := func(text string) result {
		cmd := sh.command("delete concert")
		cmd.Stdin = terminalWith(t, text)
		return finish(t, cmd)
	}

	for _, wrong := range []string{"yes\n", "\n", "\x04"} {
		r := answer(wrong)
		assert.Equal(t, exitFailure, r.code)
		assert.Contains(t, r.stderr, "nothing was deleted")
	}
	sh.ok("status concert")

	assert.Equal(t, "Deleted concert and 0 reservations.\n", answer("concert\n").stdout)
}

func TestApplyAsksBeforeItDropsTickets(t *testing.T) {
	t.Parallel()
	sh := newShop(t)
	path := inFile(t, t.TempDir(), "shop.yaml", "event_id: shop\ntickets: [{ticket_id: mug, capacity: 10}]")
	answer := func(text string) (question string, _ error) {
		var stderr strings.Builder
		cmd, terminal := sh.command("apply "+path), terminalWith(t, text)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, &stderr
		err := cmd.Run()
		return stderr.String(), err
	}

	question, err := answer("\n")
	require.Error(t, err)
	assert.Contains(t, question, "1 ticket (tour) will be dropped")
	assert.Contains(t, sh.ok("status shop"), "tour")

	_, err = answer("yes\n")
	require.NoError(t, err)
	assert.NotContains(t, sh.ok("status shop"), "tour")
}
