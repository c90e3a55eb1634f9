package schema

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/migrations"
)

// checkShards runs checkOne on the MySQL behind each shard, and keeps the worst of each finding.
func checkShards(ctx context.Context, d connect.Database, db *sql.DB, checkOne func(*sql.DB) ([]Check, error)) (worst []Check, err error) {
	if !d.Vitess {
		return checkOne(db)
	}
	shards, err := d.Shards(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, shard := range shards {
		db := shard.Open(connect.Basic)
		checks, err := checkOne(db)
		db.Close()
		if err != nil {
			return nil, fmt.Errorf("shard %s: %w", shard.Name(), err)
		}
		for _, c := range checks {
			if c.Result != CheckOK {
				c.Found += " on " + shard.Name()
			}
			if i := slices.IndexFunc(worst, func(w Check) bool { return w.Name == c.Name }); i < 0 {
				worst = append(worst, c)
			} else if c.Result > worst[i].Result {
				worst[i] = c
			}
		}
	}
	return worst, nil
}

// A shardKey is a column, and the type of vindex that turns it into a shard.
type shardKey struct{ column, vindex string }

// wantedShardKeys reads each table's shard key from the VSchema that this build ships.
func wantedShardKeys() (map[string]shardKey, error) {
	var vschema struct {
		Vindexes map[string]struct{ Type string }
		Tables   map[string]struct {
			Vindexes [1]struct{ Column, Name string } `json:"column_vindexes"`
		}
	}
	err := json.Unmarshal([]byte(migrations.VSchema), &vschema)
	keys := make(map[string]shardKey)
	for name, table := range vschema.Tables {
		keys[name] = shardKey{table.Vindexes[0].Column, vschema.Vindexes[table.Vindexes[0].Name].Type}
	}
	return keys, err
}

// checkVSchema checks that each event's rows share a shard. If they didn't, vtgate would
// put a snapshot together from several instants.
func checkVSchema(ctx context.Context, d connect.Database, db *sql.DB) (Check, error) {
	shards, err := d.Shards(ctx, db)
	if err != nil {
		return Check{}, err
	}
	want, err := wantedShardKeys()
	if err != nil {
		return Check{}, err
	}
	var wrong []string
	for _, table := range slices.Sorted(maps.Keys(want)) {
		rows, err := connect.Show(ctx, db, "VSCHEMA VINDEXES ON "+table) // columns, name, type
		if err != nil && connect.ErrorNumber(err) != connect.NoSuchTable {
			return Check{}, err
		}
		if len(rows) != 1 || (shardKey{rows[0][0], rows[0][2]}) != want[table] {
			wrong = append(wrong, table)
		}
	}
	found := fmt.Sprintf("by event, over %d shards", len(shards))
	if len(wrong) > 0 {
		found = "wrong for " + strings.Join(wrong, ", ")
	}
	const advice = "apply the one that `stockshard migrate --print-vschema` prints"
	return grade("vschema", found, len(wrong) == 0, CheckFailure, advice).required(), nil
}

// checkVtgate checks what a keyspace needs apart from its shards' settings. db must have been
// opened with [connect.Short].
func checkVtgate(ctx context.Context, d connect.Database, db *sql.DB) ([]Check, error) {
	if !d.Vitess {
		return nil, nil
	}
	vschema, err := checkVSchema(ctx, d, db)
	if err != nil {
		return nil, err
	}
	// A vtgate that isn't allowed to pass session settings on to MySQL ignores them silently.
	var isolation string
	if err := db.QueryRowContext(ctx, "SELECT @@transaction_isolation").Scan(&isolation); err != nil {
		return nil, err
	}
	return []Check{vschema, grade("session isolation", isolation, strings.EqualFold(isolation, "READ-COMMITTED"), CheckFailure,
		"run vtgate with --enable-system-settings").required()}, nil
}
