package store

import (
	"encoding/binary"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// A batch's changes are stored as a format byte and then, for each reservation: id,
// user, state, reason, version, create time, deadline, confirm time, the number of
// items, and each item's ticket, quantity and returned. Numbers are signed varints,
// strings have a length first, and a time is 0 if unset, else 1 and its microseconds
// after the row's stamp. The stamp is every reservation's update time.
//
// The format is binary because every purchase pays for its size three times: in the statement, the
// redo log and the binary log. The first release reads it too, so anything new goes in [changeDetails].
const changesFormat = 1

var errBadChanges = errors.New("unknown format, or cut short")

func encodeChanges(stamp time.Time, list []*sale.Reservation) []byte {
	w := changeWriter(append(make([]byte, 0, 128*len(list)), changesFormat))
	for _, r := range list {
		w = w.str(r.ID).str(r.User).str(string(r.State)).str(string(r.Reason)).int(r.Version).
			time(r.CreateTime, stamp).time(r.Deadline, stamp).time(r.ConfirmTime, stamp).int(int64(len(r.Items)))
		for _, item := range r.Items {
			w = w.str(item.Ticket).int(item.Quantity).int(item.Returned)
		}
	}
	return w
}

type changeWriter []byte

func (w changeWriter) int(n int64) changeWriter  { return binary.AppendVarint(w, n) }
func (w changeWriter) str(s string) changeWriter { return append(w.int(int64(len(s))), s...) }

func (w changeWriter) time(t, stamp time.Time) changeWriter {
	if t.IsZero() {
		return w.int(0)
	}
	return w.int(1).int(t.UnixMicro() - stamp.UnixMicro())
}

func decodeChanges(stamp time.Time, data []byte) (list []*sale.Reservation, err error) {
	if len(data) == 0 || data[0] != changesFormat {
		return nil, errBadChanges
	}
	in := &changeReader{data: data[1:]}
	for len(in.data) > 0 {
		r := &sale.Reservation{
			ID: in.str(), User: in.str(), State: sale.State(in.str()), Reason: reason.Reason(in.str()), Version: in.int(),
			CreateTime: in.time(stamp), Deadline: in.time(stamp), ConfirmTime: in.time(stamp), UpdateTime: stamp,
		}
		for n := in.int(); n > 0 && in.err == nil; n-- {
			r.Items = append(r.Items, sale.Item{Ticket: in.str(), Quantity: in.int(), Returned: in.int()})
		}
		list = append(list, r)
	}
	return list, in.err
}

// A changeReader returns zero values once it has failed.
type changeReader struct {
	data []byte
	err  error
}

func (r *changeReader) fail() { r.data, r.err = nil, errBadChanges }

func (r *changeReader) int() int64 {
	n, size := binary.Varint(r.data)
	if size <= 0 {
		r.fail()
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *changeReader) str() string {
	n := r.int()
	if n < 0 || n > int64(len(r.data)) || !utf8.Valid(r.data[:n]) { // Protobuf can't send other text.
		r.fail()
		return ""
	}
	s := string(r.data[:n])
	r.data = r.data[n:]
	return s
}

func (r *changeReader) time(stamp time.Time) time.Time {
	if r.int() == 0 {
		return time.Time{}
	}
	return time.UnixMicro(stamp.UnixMicro() + r.int()).UTC()
}
