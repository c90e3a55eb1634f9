package event

// An EntryKind says how units entered or left a sale.
type EntryKind string

// The kinds, spelled as they are stored.
const (
	CapacityEntry EntryKind = "CAPACITY"
	ReleaseEntry  EntryKind = "RELEASE"
	LapseEntry    EntryKind = "LAPSE"
	AdjustEntry   EntryKind = "ADJUST"
)

// An Entry is a line of the ledger. A resource's released units are the sum of all its
// entries but the lapses.
type Entry struct {
	Resource string
	Kind     EntryKind
	Period   Day
	Units    int64
}

// post moves units into or out of a sale, and records that in the ledger.
func (d *Draft) post(e Entry) {
	if e.Kind == LapseEntry {
		d.Stock[e.Resource] -= e.Units
	} else {
		d.Stock[e.Resource] += e.Units
	}
	d.AppendLedger(e)
}

// AppendLedger adds an entry to the ledger, and leaves the stock as it is.
func (d *Draft) AppendLedger(e Entry) {
	if e.Units != 0 {
		d.Ledger = append(d.Ledger, e)
	}
}
