package server

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var saleStates = map[event.Status]pb.SaleState{
	event.NotStarted: pb.SaleState_SALE_STATE_NOT_STARTED,
	event.OnSale:     pb.SaleState_SALE_STATE_ON_SALE,
	event.NoneLeft:   pb.SaleState_SALE_STATE_SOLD_OUT,
	event.Paused:     pb.SaleState_SALE_STATE_PAUSED,
	event.Ended:      pb.SaleState_SALE_STATE_ENDED,
}

func convertAll[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, v := range list {
		converted[i] = convert(v)
	}
	return converted
}

func availabilityToProto(a event.Availability) *pb.TicketAvailability {
	return &pb.TicketAvailability{
		TicketId: a.Ticket, Available: a.Available, SaleState: saleStates[a.State], NextReleaseTime: timeToProto(a.NextRelease),
		Capacity: a.Capacity,
	}
}

func timeToProto(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// timeFromProto keeps microseconds, as the database's clock does.
func timeFromProto(field string, t *timestamppb.Timestamp) (time.Time, error) {
	if t == nil {
		return time.Time{}, nil
	}
	if !t.IsValid() || t.GetSeconds() < 0 {
		return time.Time{}, reason.Invalid(field, "is not a time between the years 1970 and 9999")
	}
	return t.AsTime().Truncate(time.Microsecond), nil
}

// ttlFromProto returns 0 for a duration that was omitted.
func ttlFromProto(field string, d *durationpb.Duration) (time.Duration, error) {
	if d == nil {
		return 0, nil
	}
	if !d.IsValid() {
		return 0, reason.Invalid(field, "is not a valid duration")
	}
	return d.AsDuration(), event.CheckTTL(field, d.AsDuration())
}

func dayFromProto(field, text string) (event.Day, error) {
	day, ok := event.ParseDay(text)
	if !ok {
		return 0, reason.Invalid(field, "%.64q is not a date; write YYYY-MM-DD", text)
	}
	return day, nil
}

func zoneFromProto(field, name string) (zone event.Zone, _ error) {
	if zone.UnmarshalText([]byte(name)) != nil {
		return zone, reason.Invalid(field, "%.64q is not a time zone; write an IANA name, such as America/Chicago", name)
	}
	return zone, nil
}
