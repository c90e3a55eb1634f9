package migrations_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// record writes a fixture with the present code.
func record(t *testing.T, dir, sum string) {
	t.Helper()
	dsn := dbtest.New(t)
	_, _, err := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)

	// Redis has no part in the fixture, but for the rows that it causes.
	before := &recorder{replica: start(t, server.Config{DSN: dsn, Redis: dbtest.NewRedis(t).URL()}, firstDay), now: firstDay}
	kept := before.sell()
	before.stop()
	rows := dump(t, dbtest.Open(t, dsn))
	for number, name := range pb.ReservationState_name {
		if state := pb.ReservationState(number); state > pb.ReservationState_RESERVATION_STATE_ACCEPTED {
			require.Contains(t, rows, "'"+strings.TrimPrefix(name, "RESERVATION_STATE_")+"'", "sell must leave an order in each state")
		}
	}

	after := &recorder{replica: start(t, server.Config{DSN: dsn}, before.now), now: before.now}
	after.readAll(kept)
	after.sellNamedOn(kept)
	after.sellOn()

	require.NoError(t, os.MkdirAll(dir, 0o755))
	for file, text := range map[string]string{sumFile: sum, rowsFile: rows, callsFile: after.calls.String()} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
	}
}

// A recorder makes calls, checks that each ends as its script means it to, and keeps them.
type recorder struct {
	*replica
	now   time.Time
	calls bytes.Buffer
}

func (r *recorder) advance(d time.Duration) {
	r.now = r.now.Add(d)
	r.proxy.SetClock(r.now)
}

func (r *recorder) keep(c call, count int) []json.RawMessage {
	r.t.Helper()
	answers, err := r.send(c.Method, c.Request, count)
	require.Equal(r.t, c.Reason, harness.Reason(err), "%s %s: %v", c.Method, c.Request, err)
	c.Time, c.Answers = r.now, answers
	require.NoError(r.t, json.NewEncoder(&r.calls).Encode(c))
	return answers
}

// write makes a call at a time of its own, which fixes the order of the feed.
func (r *recorder) write(reason, method, request string) {
	r.t.Helper()
	r.advance(time.Second + time.Microsecond)
	r.keep(call{Method: method, Request: []byte(request), Reason: reason}, 1)
}

// read makes a call for count answers, and decodes the last.
func (r *recorder) read(last proto.Message, count int, method, request string) {
	r.t.Helper()
	answers := r.keep(call{Method: method, Request: []byte(request), Reason: harness.OK}, count)
	require.NoError(r.t, protojson.Unmarshal(answers[count-1], last))
}

func (r *recorder) await(event, id string, state pb.ReservationState) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		resp, _ := pb.NewStockServiceClient(r.conn).GetReservation(r.t.Context(),
			&pb.GetReservationRequest{EventId: event, ReservationId: id})
		return resp.GetReservation().GetState() == state
	}, harness.Patience, 10*time.Millisecond, "%s never became %s", id, state)
	r.keep(call{Method: "StockService.GetReservation", Request: []byte(about(event, id)), Awaited: true, Reason: harness.OK}, 1)
}

// dump returns every table's rows, as SQL that any supported database reads.
func dump(t *testing.T, db *sql.DB) string {
	t.Helper()
	var script strings.Builder
	_, tables := query(t, db, "SHOW TABLES")
	for _, row := range tables {
		table := strings.Trim(row[0], "'")
		if table == "schema_versions" { // the migrations fill it
			continue
		}
		columns, rows := query(t, db, "SELECT * FROM "+table)
		require.NotEmpty(t, rows, "sell must leave a row in %s", table)
		tuples := make([]string, len(rows))
		for i, row := range rows {
			tuples[i] = strings.Join(row, ", ")
		}
		fmt.Fprintf(&script, "INSERT INTO %s (`%s`) VALUES\n(%s);\n", table, strings.Join(columns, "`, `"), strings.Join(tuples, "),\n("))
	}
	return script.String()
}

// query returns each value as an SQL literal.
func query(t *testing.T, db *sql.DB, statement string) (columns []string, literals [][]string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), statement)
	require.NoError(t, err)
	defer rows.Close()
	columns, err = rows.Columns()
	require.NoError(t, err)
	for rows.Next() {
		row, scanners := make([]string, len(columns)), make([]any, len(columns))
		for i := range row {
			scanners[i] = (*literal)(&row[i])
		}
		require.NoError(t, rows.Scan(scanners...))
		literals = append(literals, row)
	}
	require.NoError(t, rows.Err())
	return columns, literals
}

type literal string

func (l *literal) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		*l = "NULL"
	case time.Time:
		*l = literal(value.Format("'2006-01-02 15:04:05.000000'"))
	case []byte:
		format := "'%s'"
		if bytes.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' || r == '\\' }) {
			format = "X'%x'"
		}
		*l = literal(fmt.Sprintf(format, value))
	default:
		*l = literal(fmt.Sprint(value))
	}
	return nil
}
