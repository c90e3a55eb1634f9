package purchase

import (
	"time"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

// Every batch wants the best seats, so two that are decided at once would nearly always conflict. A replica therefore
// runs an event's batches that take seats one at a time. And while its batches conflict with another replica's, each
// skips the best rows, leaving room for a random number of other batches, its rivals. A batch whose number is 0 fills
// the front rows.
const (
	maxSeatRivals = 15
	// seatRivalry is how long after a conflict other replicas are taken to be selling too.
	seatRivalry = time.Second
)

// A rivalry says how many rivals an event's batches may allow for, and until when.
type rivalry struct {
	most  int
	until time.Time
}

// mostRivals returns how many rivals an event's batch may allow for.
func (p *Path) mostRivals(eventID string) int {
	if r, _ := p.rivalries.GetIfPresent(eventID); time.Now().Before(r.until) {
		return r.most
	}
	return 0
}

// avoidSeatRivals prepares a part that may take seats for its decision.
func (a *attempt) avoidSeatRivals(p *part) {
	if len(p.Query.Seats) > 0 && p.batch.Lane == sale.TakeLane {
		p.batch.OneAtATime, p.Snapshot.SeatRivals = true, store.Rand.IntN(a.mostRivals(p.Event.ID)+1)
	}
}

// noteSeatConflict doubles the choice of where the event's batches begin to pick, if the part took seats.
func (a *attempt) noteSeatConflict(p *part) {
	if p.batch.OneAtATime && p.Writes != nil && len(p.Writes.Seats) > 0 {
		a.rivalries.Set(p.Event.ID, rivalry{min(2*a.mostRivals(p.Event.ID)+1, maxSeatRivals), time.Now().Add(seatRivalry)})
	}
}
