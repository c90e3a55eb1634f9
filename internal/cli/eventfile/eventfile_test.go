package eventfile_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/stockshard/stockshard/internal/cli/eventfile"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func read(text string) (*eventfile.File, error) {
	return eventfile.Read("sale.yaml", strings.NewReader(text))
}

// requireEvent checks text against an event in protobuf's text format.
func requireEvent(t *testing.T, want, text string) {
	t.Helper()
	var event stockshardv1.Event
	require.NoError(t, prototext.Unmarshal([]byte(want), &event))
	file, err := read(text)
	require.NoError(t, err)
	require.Empty(t, cmp.Diff(&event, file.Event, protocmp.Transform()))
}

var examples = map[string]string{
	"concert.yaml": `event_id: "concert" hold_ttl {seconds: 600}
		tickets {ticket_id: "general" capacity: 10000 shard_count: 32 per_user_limit: 4 max_per_order: 3}`,
	"convention.yaml": `event_id: "convention" sale_start_time {seconds: 1780286400} per_user_limit: 4 hold_ttl {seconds: 600}
		pools {pool_id: "saturday" capacity: 30000} pools {pool_id: "sunday" capacity: 30000}
		tickets {ticket_id: "sat" draws {pool_id: "saturday" units: 1}}
		tickets {ticket_id: "sun" draws {pool_id: "sunday" units: 1}}
		tickets {ticket_id: "weekend-vip" capacity: 2000 per_user_limit: 1
			draws {pool_id: "saturday" units: 1} draws {pool_id: "sunday" units: 1}}`,
	"giveaway.yaml": `event_id: "giveaway" sale_end_time {seconds: 1804694400}
		tickets {ticket_id: "entry" max_per_order: 3 per_user_limit: 3 daily_release {
			first_day: "2027-03-01" days: 10 time: "10:00" time_zone: "Asia/Shanghai" quantity: 1000 carry_over: true}}`,
}

func example(tb testing.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join("../../../examples/events", name))
	require.NoError(tb, err)
	return string(text)
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestExamplesHoweverTheyAreSaved(t *testing.T) {
	for name, want := range examples {
		text := example(t, name)
		file, err := read(text)
		require.NoError(t, err)
		asJSON := func(options protojson.MarshalOptions) string { return options.Format(file.Event) }
		full := asJSON(protojson.MarshalOptions{Indent: "  ", UseProtoNames: true, EmitUnpopulated: true})

		for form, text := range map[string]string{
			"as it is":              text,
			"CRLF":                  strings.ReplaceAll(text, "\n", "\r\n"),
			"CR":                    strings.ReplaceAll(text, "\n", "\r"),
			"BOM":                   "\ufeff" + text,
			"UTF-16LE":              inUTF16(binary.LittleEndian, "\ufeff"+text),
			"UTF-16BE":              inUTF16(binary.BigEndian, "\ufeff"+text),
			"UTF-16 without a BOM":  inUTF16(binary.LittleEndian, text),
			"a Latin-1 comment":     "# f\xeate\n" + text,
			"no-break spaces":       strings.ReplaceAll(text, " ", "\u00a0"),
			"document markers":      "---\n" + text + "---\n# nothing more\n",
			"pasted from Markdown":  "```yaml\n" + text + "```\n",
			"camelCase JSON":        asJSON(protojson.MarshalOptions{}),
			"JSON with zero values": full,
			"JSON with tabs":        "\t" + asJSON(protojson.MarshalOptions{Indent: "\t"}),
			`JSON with \/`:          strings.ReplaceAll(full, "/", `\/`),
			"JSON in UTF-16":        inUTF16(binary.LittleEndian, "\ufeff"+full),
			"JSON with comments":    "// one\n/* two\n\"three */" + strings.Replace(full, "\n}", ", # four\n}", 1),
			"a command's report":    `{"event": ` + full + `, "stock": [{"rows": []}], "availability": {}}`,
		} {
			t.Run(name+"/"+form, func(t *testing.T) { requireEvent(t, want, text) })
		}
	}
}

func TestValues(t *testing.T) {
	const tenAM = "sale_end_time {seconds: 1803866400}" // 2027-03-01, in Shanghai
	for text, want := range map[string]string{
		"event_id: 007":        `event_id: "007"`,
		"event_id: no":         `event_id: "no"`,
		"event_id: 1e3":        `event_id: "1e3"`,
		"event_id: 1.10":       `event_id: "1.10"`,
		"event_id: null":       `event_id: "null"`,
		"event_id: 2027-03-01": `event_id: "2027-03-01"`,
		`{"event_id": 1.10}`:   `event_id: "1.10"`,
		`{"event_id": "a//b"}`: `event_id: "a//b"`,
		`{"event_id": null}`:   ``,
		"etag: null":           ``,

		`per_user_limit: "4"`:     "per_user_limit: 4",
		"per_user_limit: 10_000":  "per_user_limit: 10000",
		"per_user_limit: 010":     "per_user_limit: 10",
		"per_user_limit: 09":      "per_user_limit: 9",
		"per_user_limit: 1.5e3":   "per_user_limit: 1500",
		"per_user_limit: 4.0":     "per_user_limit: 4",
		"per_user_limit: -1":      "per_user_limit: -1",
		"per_user_limit: !!int 4": "per_user_limit: 4",

		"paused: Yes":     "paused: true",
		`paused: "false"`: "paused: false",
		"paused: ~":       "",

		"hold_ttl: 600s":   "hold_ttl {seconds: 600}",
		"hold_ttl: 1h30m":  "hold_ttl {seconds: 5400}",
		"hold_ttl: 1h 30m": "hold_ttl {seconds: 5400}",
		"hold_ttl: 1.5s":   "hold_ttl {seconds: 1 nanos: 500000000}",

		"sale_end_time: 2027-03-01T02:00:00Z":       tenAM,
		"sale_end_time: 2027-03-01t02:00:00.000z":   tenAM,
		"sale_end_time: 2027-03-01 10:00:00 +08:00": tenAM,
		"sale_end_time: 2027-03-01 10:00+0800":      tenAM,
		"sale_end_time: 2027-03-01 7:30 +530":       tenAM,
		"sale_end_time: 2027-2-28 21:00:00 -5":      tenAM,
		"sale_end_time: 2027-03-01 02:00 UTC":       tenAM,

		"pools:":                      "",
		"tickets: [{capacity: 0}]":    "tickets {capacity: 0}",
		"tickets: [{ticket_id: vip}]": `tickets {ticket_id: "vip"}`,

		"tickets:\n- daily_release:\n    first_day: 2027-03-01\n    time: 10:00": `tickets {daily_release {
			first_day: "2027-03-01" time: "10:00"}}`,
	} {
		t.Run(text, func(t *testing.T) { requireEvent(t, want, text) })
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	requireEvent(t, `
		tickets {ticket_id: "a" capacity: 10 per_user_limit: 2}
		tickets {ticket_id: "b" capacity: 5 per_user_limit: 1 max_per_order: 10}`, `
x-limits: &limits {per_user_limit: 2}
tickets:
  - &a {ticket_id: a, capacity: &ten 10, <<: *limits}
  - <<: [{perUserLimit: 1}, *a]
    ticket_id: b
    capacity: 5
    max_per_order: *ten
`)
}

func TestFaults(t *testing.T) {
	const ticket = "event_id: e\ntickets:\n  - ticket_id: a\n"
	for text, want := range map[string]string{
		ticket + "pools: [{capacity: 10,000}]": `4: pools[0]: unknown key "000": the keys here are pool_id, capacity, shard_count`,

		ticket + "sale_end_time: 2027-02-30T10:00:00Z": `4: sale_end_time: "2027-02-30T10:00:00Z" is a day, time or offset ` +
			`that doesn't exist`,

		ticket + "    capcity: 5":                        `4: tickets[0]: unknown key "capcity": did you mean capacity?`,
		ticket + "    Per-User-Limit: 5":                 `4: tickets[0]: unknown key "Per-User-Limit": did you mean per_user_limit?`,
		ticket + "capacity: 5":                           `4: unknown key "capacity": it belongs in a ticket`,
		ticket + "x-note: no anchor":                     `4: unknown key "x-note"`,
		ticket + "    ticketId: b":                       `4: tickets[0]: the key ticket_id is already on line 3`,
		ticket + "  - ticket_id: a":                      `4: duplicate ticket "a": the ticket on line 3 has the same id`,
		ticket + "pools:\n  - pool_id: a":                `5: duplicate pool "a": the ticket on line 3 has the same id`,
		"tickets:\n- &a {ticket_id: a}\n- *a":            `3: duplicate ticket "a": the ticket on line 2 has the same id`,
		ticket + "    capacity:\n    hot: true":          `4: tickets[0].capacity: has no value`,
		ticket + `    capacity: ""`:                      `4: tickets[0].capacity: "" is not a whole number`,
		ticket + "    capacity: 10.000":                  `4: tickets[0].capacity: "10.000" is ambiguous`,
		ticket + "    capacity: 10,000":                  `4: tickets[0].capacity: "10,000" is ambiguous`,
		ticket + "    capacity: 2.5":                     `4: tickets[0].capacity: "2.5" is not a whole number`,
		ticket + "    capacity: 0o17":                    `4: tickets[0].capacity: "0o17" is not a whole number`,
		ticket + "    capacity: 1e30":                    `4: tickets[0].capacity: "1e30" is too large`,
		ticket + "    capacity: [5]":                     `4: tickets[0].capacity: expected one value, found a list`,
		ticket + "    capacity: !env SEATS":              `4: tickets[0].capacity: the tag "!env" is not supported`,
		ticket + "    hot: maybe":                        `4: tickets[0].hot: "maybe" is neither true nor false`,
		ticket + "  -\n":                                 `4: tickets[1]: expected keys such as "ticket_id: ...", found nothing`,
		ticket + "hold_ttl: 600":                         `4: hold_ttl: "600" has no unit: write 600s for seconds or 600m for minutes`,
		ticket + "hold_ttl: 1 0m":                        `4: hold_ttl: "1 0m" is not a duration`,
		ticket + "sale_end_time: 2027-03-01 10:00:00":    `4: sale_end_time: "2027-03-01 10:00:00" has no time zone`,
		ticket + "sale_end_time: 2027-03-01":             `4: sale_end_time: "2027-03-01" has no time of day and no time zone`,
		ticket + "sale_end_time: 2027-03-01 10:00 CST":   `4: sale_end_time: "2027-03-01 10:00 CST" is not a time such as`,
		ticket + "---\nevent_id: f":                      `5: a second document starts here`,
		ticket + "\tcapacity: 5\n":                       `4: not valid YAML: the line is indented with a tab`,
		ticket + "    hot: true\n   capacity: 5\n\n\n":   `5: not valid YAML: did not find expected '-' indicator`,
		ticket + "    <<: *missing\n    hot: true\n":     `4: not valid YAML: unknown anchor 'missing'`,
		"event_id: 'e\ntickets: []\n":                    `1: not valid YAML: found unexpected end of stream`,
		"tickets:\n  ticket_id: a":                       `2: tickets: expected a list`,
		"- event_id: e":                                  `1: expected keys such as "event_id: ...", found a list`,
		"# only a comment\n":                             `1: the file is empty`,
		"&a {<<: *a}":                                    `1: merges (<<) nest more than 16 deep`,
		"{\n\"event_id\": \"e\"\n\"paused\": true\n}":    `3: not valid JSON: invalid character '"' after object key:value pair`,
		"{\n\"paused\": true,\n\n\"paused\": true\n}":    `4: the key paused is already on line 2`,
		"{\r\n\t\"tickets\": [\r\n\t\t{\"id\": 1}\r\n]}": `3: tickets[0]: unknown key "id"`,
		"event: {event_id: e}\npaused: true":             `1: unknown key "event"`,
	} {
		t.Run(want, func(t *testing.T) {
			file, err := read(text)
			require.ErrorContains(t, err, "sale.yaml:"+want)
			assert.NotContains(t, err.Error(), "\n", "one fault, one message")
			assert.Nil(t, file)
		})
	}
}

func TestANameInALegacyEncodingIsRefused(t *testing.T) {
	_, err := read("{event_id: e, tickets: [{ticket_id: t, seat_rows: [{name: \xc9, first: 1, last: 2}]}]}")
	require.ErrorContains(t, err, "tickets[0].seat_rows[0].name: \"\ufffd\" is in another encoding; save the file as UTF-8")
}

func TestFaultsAreListedTogether(t *testing.T) {
	_, err := read("tickets:\n- ticket_id: a\n- ticket_id: a\npaused: 3\n")
	require.EqualError(t, err, `sale.yaml:3: duplicate ticket "a": the ticket on line 2 has the same id`+"\n"+
		`sale.yaml:4: paused: "3" is neither true nor false`)
}

func TestWorkIsBounded(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("x-0: &m0 {paused: true}\n")
	for i := range 12 {
		fmt.Fprintf(&bomb, "x-%d: &m%[1]d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*m%d, ", i), 10))
	}
	_, err := read(bomb.String() + "<<: *m12\n")
	require.ErrorContains(t, err, "the file expands to more than 2000000 values")

	_, err = read(strings.Repeat("#", 17<<20))
	require.ErrorContains(t, err, "larger than 16 MiB")
}

func TestLine(t *testing.T) {
	file, err := read(example(t, "giveaway.yaml"))
	require.NoError(t, err)
	for path, want := range map[string]int{
		"event.tickets[0].daily_release.time_zone":      12,
		"event.tickets[0].daily_release.per_user_limit": 8,
		"event.tickets[0].capacity":                     5,
		"event.tickets[7].capacity":                     4,
		"event.sale_end_time":                           3,
		"event.hold_ttl":                                2,
		"event":                                         2,
	} {
		assert.Equal(t, want, file.Line(path), path)
	}
}

// Any input is either refused with a line that it has, or read as an event that
// comes back the same from its JSON.
func FuzzRead(f *testing.F) {
	for name := range examples {
		f.Add(example(f, name))
	}
	f.Add(`{"eventId": "e", /* c */ "holdTtl": "1.5s", "tickets": [{"capacity": 1e3, "dailyRelease": null},]}`)
	f.Add("x-a: &a {capacity: 010}\ntickets: [{<<: [*a], ticket_id: null}]\n---\n")
	f.Add(inUTF16(binary.BigEndian, "\ufeffsale_end_time: 2027-3-1 9:00 +8"))

	f.Fuzz(func(t *testing.T, text string) {
		file, err := read(text)
		if err != nil {
			var fault *eventfile.Error
			require.ErrorAs(t, err, &fault)
			require.Positive(t, fault.Line)
			require.LessOrEqual(t, fault.Line, 2+strings.Count(text, "\n")+strings.Count(text, "\r"))
			return
		}
		require.Positive(t, file.Line("event.tickets[0].capacity"))
		asJSON, err := protojson.MarshalOptions{EmitUnpopulated: true}.Marshal(file.Event)
		require.NoError(t, err)
		if strings.ContainsFunc(string(asJSON), func(r rune) bool { return r > '~' }) {
			return // such an event is invalid, and reading it again would replace its unusual spaces
		}
		again, err := read(string(asJSON))
		require.NoError(t, err)
		require.Empty(t, cmp.Diff(file.Event, again.Event, protocmp.Transform()))
	})
}
