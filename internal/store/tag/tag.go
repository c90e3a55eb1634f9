// Package tag names the service's SQL statements.
//
// Each statement begins with its tag as a comment, such as /* purchase.read */. A DBA
// sees it in the process list and the slow log, and tests find statements by it.
package tag

import (
	"context"
	"strings"
)

// A Tag says what a statement is for. The part before the first dot names the job.
//
// A transaction has a tag too, which its statements carry unless they have their own. The
// statements that begin and end it carry [Tag.Begin], [Tag.Commit] and [Tag.Rollback].
type Tag string

// The statements of a batch.
const (
	Purchase           Tag = "purchase"
	PurchaseRead       Tag = "purchase.read"
	PurchaseWrite      Tag = "purchase.write"
	PurchaseWriteFirst Tag = "purchase.write_first" // a whole transaction that had no read
	PurchaseFindLocks  Tag = "purchase.find_locks"
	PurchaseLockStock  Tag = "purchase.lock_stock"
	PurchaseCheckFence Tag = "purchase.check_fence"
)

// The statements that find work which no caller has asked for.
const (
	ExpiryFind    Tag = "expiry.find"
	ExpiryFindFor Tag = "expiry.find_for" // the overdue holds that could get an order refused
	QueueList     Tag = "queue.list"      // which tickets are waited for
	QueueFind     Tag = "queue.find"      // which events have queued orders
	QueuePlan     Tag = "queue.plan"      // which of an event's orders could be served
	QueueFront    Tag = "queue.front"     // those orders
	AbandonedFind Tag = "abandoned.find"
	HotFind       Tag = "hot.find"
	HotShares     Tag = "hot.shares"
)

// The statements that answer callers' reads.
const (
	AvailabilityRead Tag = "availability.read"
	SeatsRead        Tag = "seats.read"
	SeatsHolds       Tag = "seats.holds"
	ReservationGet   Tag = "reservation.get"
	ReservationList  Tag = "reservation.list"
	QueuePlaces      Tag = "queue.places"
	EventGet         Tag = "event.get"
	EventList        Tag = "event.list"
	EventHistory     Tag = "event.history"
)

// The statements that change an event: apply, pause, reshard, repair, releases, adjustments, codes and voids.
const (
	Edit           Tag = "edit"
	EditPreview    Tag = "edit.preview" // works out a change, and locks nothing
	EditFormat     Tag = "edit.format"  // which formats the database has been unlocked for
	EditLockEvent  Tag = "edit.lock_event"
	EditLockSeats  Tag = "edit.lock_seats"
	EditWriteSeats Tag = "edit.write_seats"
	EditLockStock  Tag = "edit.lock_stock"
	EditWriteEvent Tag = "edit.write_event"
	EditWriteStock Tag = "edit.write_stock"
	EditLedger     Tag = "edit.ledger"
	EditHistory    Tag = "edit.history"
	EditRepair     Tag = "edit.repair"
	Adjust         Tag = "adjust"
	Codes          Tag = "codes"
	Void           Tag = "void"
)

// The statements of long jobs, which work a page at a time.
const (
	Audit             Tag = "audit"
	AuditReservations Tag = "audit.reservations"
	AuditAllowances   Tag = "audit.allowances"
	AuditIssued       Tag = "audit.issued" // serials, and the allowances of holders and codes
	Totals            Tag = "totals"
	Settlement        Tag = "settlement"
	Export            Tag = "export"
	ExportPage        Tag = "export.page"
	Purge             Tag = "purge"
	PurgeLockEvent    Tag = "purge.lock_event"
	PurgePage         Tag = "purge.page"
	EraseFind         Tag = "erase.find"
	EraseRewrite      Tag = "erase.rewrite"
	EraseAllowances   Tag = "erase.allowances"
)

// The statements of the change feed.
const (
	FeedPeek      Tag = "feed.peek" // whether any change has yet to be numbered
	FeedNumber    Tag = "feed.number"
	FeedRead      Tag = "feed.read"    // for one reader
	FeedTail      Tag = "feed.tail"    // for all of a replica's watchers
	FeedWatched   Tag = "feed.watched" // the current state of watched reservations
	FeedFindOld   Tag = "feed.find_old"
	FeedTrim      Tag = "feed.trim"
	FeedPlaces    Tag = "feed.places" // of one consumer
	FeedAck       Tag = "feed.ack"
	FeedConsumers Tag = "feed.consumers"
)

// The statements of the live page and the stock metrics.
const (
	LiveEvents   Tag = "live.events"
	LiveSettings Tag = "live.settings"
	LiveStock    Tag = "live.stock"
	LiveRows     Tag = "live.rows"
)

// The statements by which a replica starts, and keeps itself up to date.
const (
	Session       Tag = "session"
	Health        Tag = "health"
	Clock         Tag = "clock"
	CatalogList   Tag = "catalog.list"
	CatalogLoad   Tag = "catalog.load"
	RateLimitList Tag = "rate_limit.list"
	RateLimitEdit Tag = "rate_limit.edit"
	Doctor        Tag = "doctor"
	Migrate       Tag = "migrate"
)

// Begin returns the tag of the statement that begins transaction t.
func (t Tag) Begin() Tag { return t + ".begin" }

// Commit returns the tag of transaction t's COMMIT.
func (t Tag) Commit() Tag { return t + ".commit" }

// Rollback returns the tag of transaction t's ROLLBACK.
func (t Tag) Rollback() Tag { return t + ".rollback" }

const opening, closing = "/* ", " */ "

// Prefix returns statement with the tag in front of it.
func (t Tag) Prefix(statement string) string { return opening + string(t) + closing + statement }

// Cut undoes [Tag.Prefix]. The tag is empty if the statement has none.
func Cut(statement string) (t Tag, sql string) {
	if rest, ok := strings.CutPrefix(statement, opening); ok {
		if name, sql, ok := strings.Cut(rest, closing); ok {
			return Tag(name), sql
		}
	}
	return "", statement
}

type contextKey struct{}

// On returns a context whose statements carry the tag. The store's connections add it.
func (t Tag) On(ctx context.Context) context.Context { return context.WithValue(ctx, contextKey{}, t) }

// From returns the tag that [Tag.On] has put on ctx, or "untagged".
func From(ctx context.Context) Tag {
	if t, ok := ctx.Value(contextKey{}).(Tag); ok {
		return t
	}
	return Untagged
}

// Untagged marks a statement whose context has no tag, which is a bug that tests look for.
const Untagged Tag = "untagged"
