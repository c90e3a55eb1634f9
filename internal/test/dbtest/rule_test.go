package dbtest

import (
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMatches(t *testing.T) {
	p, db, _ := newProxied(t)
	sent := []Statement{
		{Tag: chosen, SQL: "DO 'a'"}, {Tag: other, SQL: "DO 'a'"}, {Tag: chosen, SQL: "DO 'ab'"}, {Tag: chosen, SQL: "DO 'a', 'b'"},
	}
	cases := map[string]struct {
		match Match
		want  []int
	}{
		"all":          {Every(), []int{0, 1, 2, 3}},
		"one tag":      {Every(chosen), []int{0, 2, 3}},
		"two tags":     {Every(chosen, other), []int{0, 1, 2, 3}},
		"next":         {Next(other), []int{1}},
		"whole value":  {Every(chosen).With("a"), []int{0, 3}},
		"two values":   {Every().With("a", "b"), []int{3}},
		"without":      {Every(chosen).Without("a"), []int{2}},
		"skip":         {Next(chosen).Skip(1), []int{2}},
		"limit":        {Every(chosen).Limit(2), []int{0, 2}},
		"a tag's part": {Every("test"), nil},
	}
	rules := make(map[string]*Rule)
	for name, tc := range cases {
		rules[name] = p.Record(t, tc.match)
	}
	for _, s := range sent {
		run(t, db, s.Tag.Prefix(s.SQL))
	}
	for name, tc := range cases {
		var want []Statement
		for _, i := range tc.want {
			want = append(want, sent[i])
		}
		assert.Equal(t, want, rules[name].Statements(), name)
	}
}

func TestOnlyTheOldestRuleActsOnAStatement(t *testing.T) {
	p, db, _ := newProxied(t)
	var calls atomic.Int64
	p.Before(t, Next(chosen), func() { calls.Add(1) })
	drop := p.Drop(t, Next(chosen), DropQuery)
	all := p.Record(t, Every(chosen))

	run(t, db, chosen.Prefix("DO 1"))
	_, err := db.ExecContext(t.Context(), chosen.Prefix("DO 2"))
	require.ErrorIs(t, err, mysql.ErrInvalidConn)
	run(t, db, chosen.Prefix("DO 3"))

	assert.EqualValues(t, 1, calls.Load())
	assert.Equal(t, []Statement{{Tag: chosen, SQL: "DO 2"}}, drop.Statements())
	assert.Equal(t, 3, all.Count())
}

func TestHeldQueryCanBeDropped(t *testing.T) {
	p, db, direct := newProxied(t)
	held := p.Hold(t, Every(chosen))
	insert := inBackground(t.Context(), db, chosen.Prefix("INSERT INTO sales VALUES (1)"))
	held.Await(1)
	held.ReleaseWith(DropQuery)
	require.ErrorIs(t, <-insert, mysql.ErrInvalidConn)
	assert.Zero(t, scan[int](t, direct, sales))

	run(t, db, chosen.Prefix("INSERT INTO sales VALUES (1)"))
	assert.Equal(t, 1, held.Count(), "a released rule matches nothing")
}
