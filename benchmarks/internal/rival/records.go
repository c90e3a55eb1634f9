package rival

import (
	"context"
	"database/sql"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/shard"
)

// An Order is a new reservation of one ticket, with the settings that apply to it.
type Order struct {
	sale.Reservation
	Event, Ticket string
	Units         int64
	Rows          int   // of the ticket's stock
	Limit         int64 // per user; 0 means none
}

// A script is statements that go in one round trip. The server stops at the first
// that fails.
type script struct {
	statements []string
	args       []any
}

func (s *script) add(statement string, args ...any) *script {
	s.statements, s.args = append(s.statements, statement), append(s.args, args...)
	return s
}

func (s *script) run(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, strings.Join(s.statements, ";"), s.args...)
	return err
}

// query runs a script that has one SELECT, of one column of numbers.
func (s *script) query(ctx context.Context, conn *sql.Conn) (numbers []int64, err error) {
	result, err := conn.QueryContext(ctx, strings.Join(s.statements, ";"), s.args...)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	for result.Next() {
		var n int64
		if err := result.Scan(&n); err != nil {
			return nil, err
		}
		numbers = append(numbers, n)
	}
	return numbers, result.Err()
}

// record writes everything that stockshard writes for an order, except the stock and the
// change feed. A repeated id breaks the primary key, and a user's limit breaks a check.
func (s *script) record(o *Order) *script {
	items := `[{"ticket":"` + o.Ticket + `","quantity":` + strconv.FormatInt(o.Units, 10) + `}]`
	var details []byte
	if !o.Items.Plain() {
		details, _ = json.Marshal(map[string]sale.Basket{"items": o.Items}) // A basket always has an encoding.
	}
	return s.add("INSERT INTO reservations (event_id, reservation_id, user_id, state, version, sell_at_once, items, "+
		"create_time, update_time, deadline, confirm_time, details) VALUES (?,?,?,?,1,?,?,?,?,?,?,?)",
		o.Event, o.ID, o.User, string(o.State), o.SellAtOnce, items,
		o.CreateTime, o.UpdateTime, o.Deadline, sql.NullTime{Time: o.ConfirmTime, Valid: o.SellAtOnce}, details,
	).add("INSERT INTO allowances (event_id, user_id, scope, period, used, cap) VALUES (?,?,?,0,?,?) "+
		"ON DUPLICATE KEY UPDATE used = used + ?",
		o.Event, o.User, o.Ticket, o.Units, sql.NullInt64{Int64: o.Limit, Valid: o.Limit > 0}, o.Units)
}

// debit takes units from rows. The column is unsigned, so taking more than a row has is an error.
func (s *script) debit(o *Order, parts ...shard.Row) *script {
	for _, part := range parts {
		s.add("UPDATE stock SET remaining = remaining - ? WHERE event_id = ? AND resource_id = ? AND row_no = ?",
			part.Units, o.Event, o.Ticket, part.No)
	}
	return s
}

// readStock reads every row of the order's ticket, with a locking clause or none.
func readStock(ctx context.Context, conn *sql.Conn, o *Order, locking string) ([]shard.Row, error) {
	result, err := conn.QueryContext(ctx,
		"SELECT row_no, remaining FROM stock WHERE event_id = ? AND resource_id = ? ORDER BY row_no"+locking, o.Event, o.Ticket)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	var rows []shard.Row
	for result.Next() {
		var row shard.Row
		if err := result.Scan(&row.No, &row.Units); err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, result.Err()
}
