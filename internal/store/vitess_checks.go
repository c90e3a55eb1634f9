package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/migrations"
)

// shards returns each shard of a keyspace, as a database.
func (d database) shards(ctx context.Context, db *sql.DB) ([]database, error) {
	rows, err := show(ctx, db, "VITESS_SHARDS")
	if err != nil {
		return nil, err
	}
	var shards []database
	for _, row := range rows {
		if keyspace, shard, _ := strings.Cut(row[0], "/"); keyspace == d.cfg.DBName {
			shards = append(shards, d.named(keyspace+":"+shard))
		}
	}
	if len(shards) == 0 { // as for KEYSPACE:SHARD, which would put every event on that one
		return nil, fmt.Errorf("the Vitess at %s serves no keyspace %q: create it, and end the DSN with its name alone", d.cfg.Addr, d.cfg.DBName)
	}
	return shards, nil
}

// checkShards runs check on the MySQL behind each shard, and keeps the worst of each finding.
func (d database) checkShards(ctx context.Context, db *sql.DB, check func(*sql.DB) ([]Check, error)) (worst []Check, err error) {
	if !d.vitess {
		return check(db)
	}
	shards, err := d.shards(ctx, db)
	if err != nil {
		return nil, err
	}
	for _, shard := range shards {
		db, err := shard.open(baseSession)
		if err != nil {
			return nil, err
		}
		checks, err := check(db)
		db.Close()
		if err != nil {
			return nil, fmt.Errorf("shard %s: %w", shard.cfg.DBName, err)
		}
		for _, c := range checks {
			if c.Result != CheckOK {
				c.Found += " on " + shard.cfg.DBName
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

// wantedShardKeys reads each table's from the VSchema that this build ships.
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
func (d database) checkVSchema(ctx context.Context, db *sql.DB) (Check, error) {
	shards, err := d.shards(ctx, db)
	if err != nil {
		return Check{}, err
	}
	want, err := wantedShardKeys()
	if err != nil {
		return Check{}, err
	}
	var wrong []string
	for _, table := range slices.Sorted(maps.Keys(want)) {
		rows, err := show(ctx, db, "VSCHEMA VINDEXES ON "+table) // columns, name, type
		if err != nil && errorNumber(err) != erNoSuchTable {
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
	return grade("vschema", found, len(wrong) == 0, CheckFailure, "apply the one that `stockshard migrate --print-vschema` prints").required(), nil
}

// checkVtgate checks what a keyspace needs beside its shards' settings. db has a shortSession.
func (d database) checkVtgate(ctx context.Context, db *sql.DB) ([]Check, error) {
	if !d.vitess {
		return nil, nil
	}
	vschema, err := d.checkVSchema(ctx, db)
	if err != nil {
		return nil, err
	}
	// A vtgate that may not pass settings on ignores them without a word.
	var isolation string
	if err := db.QueryRowContext(ctx, "SELECT @@transaction_isolation").Scan(&isolation); err != nil {
		return nil, err
	}
	return []Check{vschema, grade("session isolation", isolation, strings.EqualFold(isolation, "READ-COMMITTED"), CheckFailure,
		"run vtgate with --enable-system-settings").required()}, nil
}
