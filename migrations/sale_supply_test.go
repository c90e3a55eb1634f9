package migrations_test

import (
	"fmt"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const delivery = `{"event_id": "fair", "adjustment_id": "delivery", "deltas": [{"id": "entry", "quantity": 1}], "reason": "found"}`

func withCode(code string) string { return fmt.Sprintf(`"access_code": %q`, code) }

// sellWithCodes stores codes, an order from stock that is set aside, an adjustment and a voided order.
func (r *recorder) sellWithCodes() {
	r.write(ok, "AdminService.AddCodes", `{"event_id": "fair", "allocation_id": "club", "codes": ["Used", "Free", "Revoked"]}`)
	r.write(ok, "AdminService.RevokeCodes", `{"event_id": "fair", "codes": ["revoked"]}`)
	r.write(ok, reserve, order("fair", "member", "ann", "entry=2", atOnce, withCode("used")))
	r.write(ok, "AdminService.AdjustStock", delivery)
	r.write(ok, reserve, order("fair", "voided", "bot", "entry=1", atOnce))
	r.write(ok, "AdminService.VoidOrders", `{"event_id": "fair", "user_ids": ["bot"], "reason": "a bot"}`)
}

func (r *recorder) sellWithCodesOn() {
	r.apply(fair) // no changes
	r.write(ok, "AdminService.AdjustStock", delivery)
	r.write(ok, reserve, order("fair", "member", "ann", "entry=2", atOnce, withCode("USED")))
	r.write("CODE_USED", reserve, order("fair", "new", "bob", "entry=1", withCode("used")))
	r.write("CODE_INVALID", reserve, order("fair", "new", "bob", "entry=1", withCode("revoked")))
	r.write("SOLD_OUT", reserve, order("fair", "new", "bob", "entry=3", withCode("free")))
	r.write("SOLD_OUT", reserve, order("fair", "new", "bob", "entry=10"))
	r.write("SALE_PAUSED", reserve, order("fair", "new", "bob", "tour=1"))
	r.read(new(pb.GetSettlementResponse), 1, "AdminService.GetSettlement", `{"event_id": "fair", "time_zone": "UTC"}`)
}
