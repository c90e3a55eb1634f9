package store

import (
	cryptorand "crypto/rand"
	"math/rand/v2"

	"github.com/stockshard/stockshard/internal/sale"
)

// Rand draws from the runtime's generator, and so is safe for concurrent use.
var Rand = rand.New(globalSource{})

type globalSource struct{}

func (globalSource) Uint64() uint64 { return rand.Uint64() }

// NewSerial returns 130 random bits, as capital letters and digits. A QR code holds those in its compact mode.
func NewSerial() sale.Serial { return sale.Serial(cryptorand.Text()) }
