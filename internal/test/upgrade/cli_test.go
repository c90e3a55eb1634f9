//go:build upgrade

package upgrade

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	// patience bounds each wait. Only a test that is about to fail waits that long.
	patience     = 30 * time.Second
	pollInterval = 50 * time.Millisecond
)

// A cli runs one release's commands against one server, with --json.
type cli struct {
	t                  *testing.T
	binary, addr, name string
	stdin              string
}

func (c cli) command(line string) *exec.Cmd {
	cmd := exec.CommandContext(bounded(c.t), c.binary, strings.Fields(line)...)
	cmd.Env = []string{"STOCKSHARD_SERVER=" + c.addr, "STOCKSHARD_JSON=true", "STOCKSHARD_ACTOR=operator"}
	cmd.Stdin = strings.NewReader(c.stdin)
	return cmd
}

// run returns a command's output, and what it wrote to standard error if it failed.
func (c cli) run(line string) (stdout []byte, failure string) {
	var stderr strings.Builder
	cmd := c.command(line)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return stdout, fmt.Sprintf("%s(%v)", &stderr, err)
	}
	return stdout, ""
}

// ok runs a command that must succeed.
func (c cli) ok(line string) []byte {
	c.t.Helper()
	stdout, failure := c.run(line)
	require.Empty(c.t, failure, "%s: %s\n%s", c.name, line, stdout)
	return stdout
}

// answer runs a command that must succeed, and parses its output.
func (c cli) answer(line string) (a answer) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal(c.ok(line), &a))
	return a
}

// apply applies an event file, and returns the changes that it made.
func (c cli) apply(format string, args ...any) []string {
	c.t.Helper()
	c.stdin = fmt.Sprintf(format, args...)
	return c.answer("apply -").Changes
}

// outcome sums up a command's answer, or returns the reason that the server refused it.
func (c cli) outcome(line string) string {
	var a answer
	stdout, failure := c.run(line)
	if failure != "" {
		if json.NewDecoder(strings.NewReader(failure)).Decode(&a) != nil || a.Error.Reason == "" {
			return failure + string(stdout)
		}
		return a.Error.Reason
	}
	if err := json.NewDecoder(bytes.NewReader(stdout)).Decode(&a); err != nil {
		return fmt.Sprintf("%s (%v)", stdout, err)
	}
	return a.String()
}

// expect runs a command once, and checks its outcome.
func (c cli) expect(line, want string) {
	c.t.Helper()
	require.Equal(c.t, want, c.outcome(line), "%s: %s", c.name, line)
}

// await repeats a command until it has the wanted outcome. It is for answers that are
// cached, or that follow from a replica's background work.
func (c cli) await(line, want string) {
	c.t.Helper()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		assert.Equal(t, want, c.outcome(line))
	}, patience, pollInterval, "%s: %s", c.name, line)
}

// stream returns the first n answers of a command that runs until it is stopped.
func (c cli) stream(line string, n int) []answer {
	c.t.Helper()
	var stderr strings.Builder
	cmd := c.command(line)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(c.t, err)
	require.NoError(c.t, cmd.Start())

	var answers []answer
	for decoder := json.NewDecoder(stdout); len(answers) < n && err == nil; {
		var a answer
		if err = decoder.Decode(&a); err == nil {
			answers = append(answers, a)
		}
	}
	_ = cmd.Process.Kill() // fails only if the command has ended by itself
	_ = cmd.Wait()         // reports that kill
	require.NoError(c.t, err, "%s: %s gave only %v\n%s", c.name, line, answers, &stderr)
	return answers
}

// An answer has the fields of --json output that the tests look at. It is declared
// here, and not taken from the proto files, so that it stays as old scripts expect it.
type answer struct {
	Reservation   *reservation
	Reservations  []reservation
	Replayed      bool
	PlaceInLine   string `json:"place_in_line"`
	NextPageToken string `json:"next_page_token"`
	Cursor        string
	Changes       []string
	Events        []struct {
		ID string `json:"event_id"`
	}
	Availability   struct{ Tickets []count }
	Tickets, Pools []count
	Error          struct{ Reason string }
}

type reservation struct {
	ID                     string `json:"reservation_id"`
	State, Version, Reason string
}

type count struct {
	Ticket                string `json:"ticket_id"`
	Pool                  string `json:"pool_id"`
	Available, Held, Sold string
}

// String gives an order as "HELD v2 replayed", a status as "floor=18 box=3", and an
// audit as "floor: 18 available, 2 held, 5 sold".
func (a answer) String() string {
	var words []string
	if r := a.Reservation; r != nil {
		words = append(words, strings.TrimPrefix(r.State, "RESERVATION_STATE_"), "v"+r.Version)
		if r.Reason != "ERROR_REASON_UNSPECIFIED" {
			words = append(words, r.Reason)
		}
	}
	if a.Replayed {
		words = append(words, "replayed")
	}
	if a.PlaceInLine != "" && a.PlaceInLine != "0" {
		words = append(words, "place", a.PlaceInLine)
	}
	for _, c := range a.Availability.Tickets {
		words = append(words, c.Ticket+"="+c.Available)
	}
	var audited []string
	for _, c := range slices.Concat(a.Tickets, a.Pools) {
		audited = append(audited, fmt.Sprintf("%s%s: %s available, %s held, %s sold", c.Ticket, c.Pool, c.Available, c.Held, c.Sold))
	}
	return strings.Join(words, " ") + strings.Join(audited, "; ")
}
