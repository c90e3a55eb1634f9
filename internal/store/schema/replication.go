package schema

import (
	"math"
	"strconv"
	"time"

	"github.com/stockshard/stockshard/internal/store/connect"
)

// A failover keeps every acknowledged order only if replication is semi-synchronous, waits for the standby
// before a commit becomes visible, and has not fallen back to asynchronous.

// minSemiSyncTimeout is long enough that a standby which is merely slow is always waited for.
const minSemiSyncTimeout = time.Hour

// semiSync reads the variables of semi-synchronous replication. MySQL 8.0.26 renamed
// "master" in them to "source", and MariaDB did not.
type semiSync struct {
	variables
	role string
}

func (v variables) semiSync() (s semiSync, enabled bool) {
	for _, role := range []string{"source", "master"} {
		if s := (semiSync{v, role}); connect.IsOn(v[s.name("enabled")]) {
			return s, true
		}
	}
	return s, false
}

func (s semiSync) name(suffix string) string { return "rpl_semi_sync_" + s.role + "_" + suffix }

// checkReplication checks what a failover could lose.
func (v variables) checkReplication() []Check {
	s, enabled := v.semiSync()
	if !enabled {
		return []Check{grade("semi-sync", "off", false, CheckWarning,
			"a failover can lose acknowledged orders: replicate semi-synchronously to a standby, unless the storage is replicated")}
	}
	state := "on"
	if !connect.IsOn(v[s.name("status")]) {
		state = "fallen back to asynchronous"
	}
	standbys := v.int(s.name("clients"))
	needed := max(1, v.int(s.name("wait_for_replica_count")), v.int(s.name("wait_for_slave_count"))) // The old name says "slave".
	timeout := time.Duration(min(v.int(s.name("timeout")), math.MaxUint32)) * time.Millisecond
	return []Check{
		grade("semi-sync", state, state == "on", CheckFailure,
			"bring a standby back and let it catch up: until then a failover can lose acknowledged orders"),
		v.grade(s.name("wait_point"), v[s.name("wait_point")] == "AFTER_SYNC", CheckFailure,
			"set it to AFTER_SYNC, or a retry can be told of an order that a failover then loses"),
		grade(s.name("timeout"), timeout.String(), timeout >= minSemiSyncTimeout, CheckWarning,
			"raise it to 3600000 or more, or a slow standby makes replication asynchronous without a word"),
		grade("semi-sync standbys", strconv.FormatInt(standbys, 10), standbys >= needed, CheckFailure,
			"start a standby with semi-synchronous replication on: commits wait for one, or go on unprotected"),
	}
}
