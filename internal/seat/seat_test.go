package seat_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/internal/seat"
)

// hall reads a plan with a line for each row, in which "." is a free seat, "x" a taken one and " " an aisle.
func hall(lines ...string) (*seat.Plan, seat.Set) {
	var rows []seat.Row
	var marks string
	for i, line := range lines {
		number := 1
		for part := range strings.FieldsSeq(line) {
			rows = append(rows, seat.Row{Name: string(rune('A' + i)), First: number, Last: number + len(part) - 1})
			number, marks = number+len(part), marks+part
		}
	}
	plan := seat.NewPlan(rows)
	free := plan.All()
	for i, mark := range marks {
		if mark == 'x' {
			free.Remove(i)
		}
	}
	return plan, free
}

func names(plan *seat.Plan, seats []int) string {
	var list []string
	for _, i := range seats {
		list = append(list, plan.Name(i))
	}
	return strings.Join(list, " ")
}

func TestTheBestSeats(t *testing.T) {
	for _, tc := range []struct {
		why   string
		lines []string
		n     int
		want  string
	}{
		{"the middle of the first row", []string{"......", "......"}, 2, "A-3 A-4"},
		{"beside those that are taken", []string{"....xx.."}, 2, "A-3 A-4"},
		{"off the middle, to strand nobody", []string{"...."}, 2, "A-1 A-2"},
		{"a later row, to strand nobody", []string{"x...", "xx.."}, 2, "B-3 B-4"},
		{"the earliest, if one must be stranded", []string{"x...", "...x"}, 2, "A-2 A-3"},
		{"the middle block, though it is listed second", []string{".. .... .."}, 2, "A-3 A-4"},
		{"not across an aisle", []string{"x. .x"}, 2, ""},
		{"not across two rows", []string{"x.", ".x"}, 2, ""},
	} {
		plan, free := hall(tc.lines...)
		assert.Equal(t, tc.want, names(plan, plan.Together(free, tc.n, 0)), tc.why)
	}
}

func TestASeatHasOneName(t *testing.T) {
	plan := seat.NewPlan([]seat.Row{
		{Name: "Box-1", First: 7, Last: 9}, {Name: "一排", First: 0, Last: 1}, {Name: "Box-1", First: 1, Last: 2},
	})
	for i := range plan.Len() {
		index, ok := plan.Index(plan.Name(i))
		assert.True(t, ok)
		assert.Equal(t, i, index)
	}
	for _, name := range []string{"", "7", "Box-1", "Box-1-", "Box-1-07", "Box-1-+7", "box-1-7", "Box-1-3", "Box-1-10", "一排--0"} {
		_, ok := plan.Index(name)
		assert.False(t, ok, name)
	}
}

func TestRivalsGetWholeRowsOfTheirOwn(t *testing.T) {
	plan, free := hall("xxxx", ".xx.", "....", "....", "....")
	var firsts []string
	for rivals := range 4 {
		firsts = append(firsts, plan.Name(plan.Behind(free, rivals, 3)))
	}
	assert.Equal(t, []string{"B-1", "D-1", "E-1", "A-1"}, firsts)
}

func drawHall(t *rapid.T) (*seat.Plan, seat.Set) {
	line := rapid.StringMatching(`(\.{1,6}|\.{70}|x{1,3})( ?(\.{1,6}|x{1,3})){0,5}`)
	return hall(rapid.SliceOfN(line, 1, 6).Draw(t, "rows")...)
}

// stranded counts the free seats that have no free neighbour.
func stranded(plan *seat.Plan, free seat.Set) (n int) {
	for start, row := range plan.Rows {
		for i, last := start, start+row.Len()-1; i <= last; i++ {
			if free.Has(i) && (i == start || !free.Has(i-1)) && (i == last || !free.Has(i+1)) {
				n++
			}
		}
	}
	return n
}

// places tries every place for n, and returns how many seats each would strand, by its first seat.
func places(plan *seat.Plan, free seat.Set, n int) map[int]int {
	found := make(map[int]int)
	for start, row := range plan.Rows {
		for first := start; first+n <= start+row.Len(); first++ {
			after := slices.Clone(free)
			for i := range n {
				after.Remove(first + i)
			}
			if after.Len() == free.Len()-n {
				found[first] = max(0, stranded(plan, after)-stranded(plan, free))
			}
		}
	}
	return found
}

func TestAdjacentSeatsAreFoundAndNoneIsStrandedInVain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan, free := drawHall(t)
		n, rivals := rapid.IntRange(1, 7).Draw(t, "party"), rapid.IntRange(0, 2).Draw(t, "rivals")
		all, seats := places(plan, free, n), plan.Together(free, n, plan.Behind(free, rivals, 2))
		if len(all) == 0 {
			require.Empty(t, seats)
			return
		}
		require.Len(t, seats, n)
		require.Contains(t, all, seats[0])
		require.Equal(t, seats[0]+n-1, seats[n-1])
		for first, strands := range all {
			require.LessOrEqual(t, all[seats[0]], strands)
			if rivals == 0 && strands == all[seats[0]] {
				require.LessOrEqual(t, plan.Name(seats[0])[0], plan.Name(first)[0], "an earlier row was as good")
			}
		}
	})
}

func TestASplitPartyGetsFreeSeatsWheneverThereAreEnough(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan, free := drawHall(t)
		n := rapid.IntRange(1, 20).Draw(t, "party")
		seats := plan.Split(free, n, 0)
		if together := plan.Together(free, n, 0); together != nil || free.Len() < n {
			require.Equal(t, together, seats)
			return
		}
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(seats))), n)
		require.Subset(t, slices.Collect(free.Each), seats)
	})
}

func TestAProjectionKeepsTheNamesThatBothPlansHave(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, set := drawHall(t)
		onto, _ := drawHall(t)
		var want []int
		for i := range onto.Len() {
			if there, ok := from.Index(onto.Name(i)); ok && set.Has(there) {
				want = append(want, i)
			}
		}
		require.Equal(t, want, slices.Collect(onto.Project(from, set).Each))
		require.Equal(t, set, from.SetOf(set.Words()))
	})
}
