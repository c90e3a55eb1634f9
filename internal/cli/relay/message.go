package relay

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A message is a webhook's payload, as Standard Webhooks lays it out.
type message struct {
	id        string
	Type      string          `json:"type"`
	Timestamp time.Time       `json:"timestamp"`
	Data      json.RawMessage `json:"data"`
}

// messageID is the same each time that a change is delivered, by any relay.
func messageID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return fmt.Sprintf("msg_%x", sum[:16])
}

func changeMessage(change *stockshardv1.Change) (message, error) {
	r := change.GetReservation()
	at := r.GetUpdateTime().AsTime()
	kind := strings.ToLower(strings.TrimPrefix(change.GetKind().String(), "CHANGE_KIND_"))
	data, err := protojson.MarshalOptions{UseProtoNames: true, EmitUnpopulated: true}.Marshal(change)
	// After a restore a version may come again with other contents, so the id includes the time.
	id := messageID(r.GetEventId(), r.GetReservationId(), strconv.FormatInt(r.GetVersion(), 10), at.Format(time.RFC3339Nano))
	return message{id: id, Type: "reservation." + kind, Timestamp: at, Data: data}, err
}

func lossMessage(eventID, ack string) message {
	data := fmt.Appendf(nil, `{"event_id":%q}`, eventID) // An event's id is plain ASCII.
	return message{id: messageID(eventID, ack), Type: "event.changes_lost", Timestamp: time.Now().UTC(), Data: data}
}
