package purchase

import (
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

// Every batch wants the best seats, so two that are decided at once would nearly always conflict. A replica therefore
// runs an event's batches that take seats one at a time. And while its batches conflict with another replica's, each
// leaves the best seats to a random number of rivals. The front rows go to the batches that draw none.
const (
	maxSeatRivals = 15
	// seatRivalry is how long after a conflict other replicas are taken to be selling too.
	seatRivalry = time.Second
)

func newSeatRivals() *otter.Cache[string, int] {
	return otter.Must(&otter.Options[string, int]{MaximumSize: maxEvents, ExpiryCalculator: otter.ExpiryWriting[string, int](seatRivalry)})
}

// avoidSeatRivals prepares a part that may take seats for its decision.
func (a *attempt) avoidSeatRivals(p *part) {
	if len(p.Query.Seats) > 0 && p.batch.Lane == sale.TakeLane {
		most, _ := a.seatRivals.GetIfPresent(p.Event.ID)
		p.batch.OneAtATime, p.Snapshot.SeatRivals = true, store.Rand.IntN(most+1)
	}
}

// noteSeatConflict doubles the choice of where the event's batches begin to pick, if the part took seats.
func (a *attempt) noteSeatConflict(p *part) {
	if p.batch.OneAtATime && p.Writes != nil && len(p.Writes.Seats) > 0 {
		most, _ := a.seatRivals.GetIfPresent(p.Event.ID)
		a.seatRivals.Set(p.Event.ID, min(2*most+1, maxSeatRivals))
	}
}
