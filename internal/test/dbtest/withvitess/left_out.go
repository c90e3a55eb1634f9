package main

import (
	"maps"
	"slices"
	"strings"
)

// leftOut has a pattern for the tests that can't run through Vitess, and says why. All others run.
var leftOut = map[string]string{
	"TestDoctor": "starts a MySQL of its own, to change its settings and grants",
	"TestStartRefusesADatabaseWithoutTheSchema":      "needs a new database; TestVitessIsCheckedBeforeItIsUsed stands in",
	"TestSecretsStayOutOfLogsAndErrors":              "needs a refused login, and vtcombo lets anyone in",
	"TestEachPageOfAnAuditReadsOnlyItself":           "reads MySQL's session counters",
	"TestQueueIsNotScannedByPurchasesOrPolls":        "reads MySQL's session counters",
	"TestFeedIsNotScannedForOldChanges":              "reads MySQL's session counters",
	"TestOverdueHoldsOfAnotherEventAreNotScanned":    "reads MySQL's session counters",
	"TestAReplicaIsNotServingUntilItHasPassedACheck": "holds the health check's query, and on Vitess that is a ping",
	"TestWriteFirst.*":                               "Vitess always reads first",
	"TestGroupedEvents.*":                            "on Vitess, events share no transaction",
	"TestALockedTableIsAnOutageToStreams":            "locks a table, and vtgate ignores LOCK TABLES",
	"TestALockedTableIsAnOutageToReads":              "locks a table, and vtgate ignores LOCK TABLES",
}

// skipPattern is leftOut for go test's -skip.
func skipPattern() string {
	return "^(" + strings.Join(slices.Sorted(maps.Keys(leftOut)), "|") + ")$"
}
