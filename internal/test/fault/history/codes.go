package history

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// An Allocation is shirts that are set aside for the orders with a code. It is zero if there is none.
type Allocation struct {
	Shirts int64
	// Codes is how many codes there are. Each is good for [OrdersPerCode].
	Codes uint32
}

// OrdersPerCode is each code's max_uses.
const OrdersPerCode = 2

// Code returns code number n.
func Code(n uint32) string { return fmt.Sprint("code-", n) }

// CodeOf returns the code of an order, or of the order that a gift came from. One buyer's order in three has one.
func (a Allocation) CodeOf(order string) string {
	bought, _, _ := strings.Cut(order, "-")
	if sum := crc32.ChecksumIEEE([]byte(bought)); a.Codes > 0 && strings.HasPrefix(order, "o") && sum%3 == 0 {
		return Code(sum / 3 % a.Codes)
	}
	return ""
}
