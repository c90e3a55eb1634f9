package seat

import "math/bits"

// wordSeats is 63 so that a valid word is never negative. A write that takes a taken seat stores -1, which the
// database's CHECK refuses.
const wordSeats = 63

// A Set has a bit for each seat of a plan. Its words are a stored format.
type Set []uint64

// NewSet returns an empty set for a plan of n seats.
func NewSet(n int) Set { return make(Set, (n+wordSeats-1)/wordSeats) }

// Has reports whether a seat is in the set.
func (s Set) Has(i int) bool { return s[i/wordSeats]>>(i%wordSeats)&1 == 1 }

// Add puts a seat in the set.
func (s Set) Add(i int) { s[i/wordSeats] |= 1 << (i % wordSeats) }

// Remove takes a seat out of the set.
func (s Set) Remove(i int) { s[i/wordSeats] &^= 1 << (i % wordSeats) }

// Len returns how many seats are in the set.
func (s Set) Len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// Each yields the seats in order.
func (s Set) Each(yield func(int) bool) {
	end := len(s) * wordSeats
	for i := s.next(0, end); i < end && yield(i); {
		i = s.next(i+1, end)
	}
}

// And returns the seats that are also in another set of the same plan.
func (s Set) And(other Set) Set { return s.combine(other, func(a, b uint64) uint64 { return a & b }) }

// Or returns the seats that are in either set.
func (s Set) Or(other Set) Set { return s.combine(other, func(a, b uint64) uint64 { return a | b }) }

// Without returns the seats that are not in the other set.
func (s Set) Without(other Set) Set {
	return s.combine(other, func(a, b uint64) uint64 { return a &^ b })
}

func (s Set) combine(other Set, op func(a, b uint64) uint64) Set {
	result := make(Set, len(s))
	for i := range s {
		result[i] = op(s[i], other[i])
	}
	return result
}

// next returns the first seat of the set in [from, end), or end.
func (s Set) next(from, end int) int { return s.find(from, end, 0) }

// nextGap returns the first seat in [from, end) that is not in the set, or end.
func (s Set) nextGap(from, end int) int { return s.find(from, end, 1<<wordSeats-1) }

func (s Set) find(from, end int, flip uint64) int {
	for from < end {
		if word := (s[from/wordSeats] ^ flip) >> (from % wordSeats); word != 0 {
			return min(end, from+bits.TrailingZeros64(word))
		}
		from += wordSeats - from%wordSeats
	}
	return end
}

// A Word is one element of a [Set], with its place.
type Word struct {
	No   int
	Bits uint64
}

// SetOf returns the seats of the plan that are in some words.
func (p *Plan) SetOf(words []Word) Set {
	set := NewSet(p.size)
	for _, word := range words {
		if word.No >= 0 && word.No < len(set) {
			set[word.No] = word.Bits
		}
	}
	return set.And(p.All())
}

// Words undoes [Plan.SetOf].
func (s Set) Words() []Word {
	words := make([]Word, len(s))
	for no, bits := range s {
		words[no] = Word{no, bits}
	}
	return words
}

// Bitmap returns a bit for each of n seats from start, lowest first, or nil if none of them is in the set.
func (s Set) Bitmap(start, n int) (bitmap []byte) {
	for i := s.next(start, start+n); i < start+n; i = s.next(i+1, start+n) {
		if bitmap == nil {
			bitmap = make([]byte, (n+7)/8)
		}
		bitmap[(i-start)/8] |= 1 << ((i - start) % 8)
	}
	return bitmap
}
