package eventfile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAliasesCannotMultiplyALongValue(t *testing.T) {
	long := "x-long: &long " + strings.Repeat("a", 4<<20) + "\nevent_id: e\ntickets:\n"
	for _, entry := range []string{"{ticket_id: *long}", "{capacity: *long}", "{*long : 1}", "{draws: [{pool_id: *long}]}"} {
		t.Run(entry, func(t *testing.T) {
			_, err := read(long + strings.Repeat("- "+entry+"\n", 1000))
			require.ErrorContains(t, err, "sale.yaml:11: aliases expand the file to more than 32 MiB")
			assert.Less(t, len(err.Error()), 4000)
		})
	}
}

func TestLargeFileWithASyntaxError(t *testing.T) {
	padding := strings.Repeat("# "+strings.Repeat("-", 100)+"\n", 10_000)
	for want, text := range map[string]string{
		"2: not valid YAML: mapping values are not allowed":                        "event_id: e\npaused: a: b\n" + padding,
		"10002: not valid YAML, between line 10002 and this one: mapping":          "event_id: e\n" + padding + "a: b: c\n" + padding,
		"10002: not valid YAML, between line 2 and this one: found unexpected end": "event_id: e\netag: 'open\n" + padding,
		"10002: not valid JSON: invalid character ']'":                             "{\"event_id\": \"e\"\n" + padding + "]",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := read(text)
			require.ErrorContains(t, err, "sale.yaml:"+want)
		})
	}
}

// Allocations stand for work here, because they don't depend on the machine's speed.
func TestLateErrorCostsNoMoreThanAValidFile(t *testing.T) {
	valid := "event_id: e\nx-filler: &filler\n" + strings.Repeat("- "+strings.Repeat("a", 50)+"\n", 20_000)
	cost := func(text string, wantErr bool) float64 {
		return testing.AllocsPerRun(1, func() {
			_, err := read(text)
			require.Equal(t, wantErr, err != nil, err)
		})
	}
	assert.Less(t, cost(valid+"a: b: c\n", true), 2*cost(valid, false))
}

// A search that began again at each of these openings would take hours.
func TestUnclosedCommentsAndStringsAreReadOnce(t *testing.T) {
	for _, opening := range []string{"/* #\n", `\",]`} {
		_, err := read(`{"event_id": "e", ]` + strings.Repeat(opening, 500_000))
		require.ErrorContains(t, err, "sale.yaml:1: not valid JSON")
	}
}

func TestFileOfTheLargestSizeIsRead(t *testing.T) {
	const event = "event_id: e\ntickets: [{ticket_id: a, capacity: 1}]\n#"
	file, err := read(event + strings.Repeat("-", 8<<20-len(event)))
	require.NoError(t, err)
	assert.Equal(t, "e", file.Event.GetEventId())
}
