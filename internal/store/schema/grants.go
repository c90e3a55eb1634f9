package schema

import (
	"context"
	"database/sql"
	"regexp"
	"strings"

	"github.com/stockshard/stockshard/internal/store/connect"
)

// neededGrants lists the tables that the service writes. Each has a column that the service updates, if
// there is one, and says whether the service deletes rows.
var neededGrants = []struct {
	table, updated string
	deletes        bool
}{
	{"events", "revision", true},
	{"stock", "remaining", true},
	{"seats", "free", true},
	{"reservations", "version", true},
	{"allowances", "used", true},
	{"holder_allowances", "used", true},
	{"access_codes", "revoked", true},
	{"code_allowances", "used", true},
	{"adjustments", "standing", true},
	{"ticket_returns", "", true},
	{"amendments", "details", true},
	{"serials", "", true},
	{"check_ins", "", true},
	{"queue", "listed", true},
	{"waited_for", "", true},
	{"changes", "seq", true},
	{"feeds", "last_seq", true},
	{"consumers", "next_seq", true},
	{"ledger", "", true},
	{"history", "", false},
	{"rate_limits", "calls", false},
}

var excessGrant = regexp.MustCompile(`^GRANT .*?\b(ALL PRIVILEGES|SUPER|DROP|ALTER|FILE)\b.* ON `)

// checkGrants tries statements that match no row. Unlike reading SHOW GRANTS, this takes roles and
// wildcards into account.
func checkGrants(ctx context.Context, db *sql.DB) ([]Check, error) {
	var missing []string
	for _, g := range neededGrants {
		probes := []string{"SELECT * FROM " + g.table, "INSERT INTO " + g.table + " SELECT * FROM " + g.table}
		if g.updated != "" {
			probes = append(probes, "UPDATE "+g.table+" SET "+g.updated+" = 1")
		}
		if g.deletes {
			probes = append(probes, "DELETE FROM "+g.table)
		}
		for _, probe := range probes {
			_, err := db.ExecContext(ctx, probe+" WHERE 1 = 0")
			if verb, _, _ := strings.Cut(probe, " "); connect.ErrorNumber(err) == connect.TableDenied {
				missing = append(missing, verb+" on "+g.table)
			} else if err != nil {
				return nil, err
			}
		}
	}
	found := "all that the service needs"
	if len(missing) > 0 {
		found = "lacks " + strings.Join(missing, ", ")
	}
	const least = "GRANT SELECT, INSERT, UPDATE, DELETE on this database"
	excess, err := findExcessGrant(ctx, db)
	return []Check{
		grade("grants", found, len(missing) == 0, CheckFailure, least+" to the user that serves"),
		grade("excess grants", excess, excess == "none", CheckWarning, "keep this user for migrations, and serve as one with only "+least),
	}, err
}

func findExcessGrant(ctx context.Context, db *sql.DB) (string, error) {
	grants, err := connect.Show(ctx, db, "GRANTS")
	for _, grant := range grants {
		if m := excessGrant.FindStringSubmatch(grant[0]); m != nil {
			return m[1], nil
		}
	}
	return "none", err
}
