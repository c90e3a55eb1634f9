package harness

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Audit audits the event, and returns the report whatever it says.
func (r *Replica) Audit() *pb.AuditResponse {
	r.T.Helper()
	return r.audit(false)
}

// Repair is Audit, and also corrects what it can.
func (r *Replica) Repair() *pb.AuditResponse {
	r.T.Helper()
	return r.audit(true)
}

func (r *Replica) audit(repair bool) *pb.AuditResponse {
	r.T.Helper()
	resp, err := r.Admin.Audit(r.T.Context(), &pb.AuditRequest{EventId: r.event(), Repair: repair})
	require.NoError(r.T, err)
	return resp
}

// FindAndRepair checks that an audit names a problem, and that a repair clears it.
func (r *Replica) FindAndRepair(problem string) {
	r.T.Helper()
	found := r.Audit()
	assert.False(r.T, found.GetOk())
	assert.Contains(r.T, strings.Join(found.GetProblems(), "\n"), problem)

	repaired := r.Repair()
	require.Empty(r.T, repaired.GetProblems())
	assert.NotEmpty(r.T, repaired.GetRepairs())
}

// A Balance is what an audit says of one ticket or pool.
type Balance struct{ Released, Available, Held, Sold, Lapsed int64 }

// Balance audits the event, which must be clean, and returns a ticket's or a pool's balance.
func (r *Replica) Balance(resource string) Balance {
	r.T.Helper()
	report := r.Audit()
	require.Empty(r.T, report.GetProblems())
	balances := make(map[string]Balance)
	for _, b := range report.GetTickets() {
		balances[b.GetTicketId()] = Balance{b.GetReleased(), b.GetAvailable(), b.GetHeld(), b.GetSold(), b.GetLapsed()}
	}
	for _, b := range report.GetPools() {
		balances[b.GetPoolId()] = Balance{b.GetReleased(), b.GetAvailable(), b.GetHeld(), b.GetSold(), b.GetLapsed()}
	}
	require.Contains(r.T, balances, resource)
	return balances[resource]
}

// AssertBalance checks a ticket's or a pool's [Replica.Balance].
func (r *Replica) AssertBalance(resource string, want Balance) {
	r.T.Helper()
	assert.Equal(r.T, want, r.Balance(resource), resource)
}

// AssertStock checks the balance of the ticket "t", none of which may have lapsed.
func (r *Replica) AssertStock(available, held, sold int64) {
	r.T.Helper()
	r.AssertBalance("t", Balance{Released: available + held + sold, Available: available, Held: held, Sold: sold})
}
