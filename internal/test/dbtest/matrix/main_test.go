package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnUnknownNameListsTheKnownOnes(t *testing.T) {
	_, err := choose([]string{"mysql-9", "mysql-5.7"})
	require.EqualError(t, err, `"mysql-5.7" is not one of the supported databases: [mysql-8.0 mysql-8.4 mysql-9 mariadb-10.11]`)
}

func TestAnyFailureFailsTheMatrix(t *testing.T) {
	series, err := choose([]string{"mysql-8.0", "mysql-9", "mariadb-10.11"})
	require.NoError(t, err)
	rows := []row{
		{series: series[0], version: "8.0.33", results: []string{"ok", "ok"}},
		{series: series[1], version: "9.6.0", results: []string{"FAILED", "ok"}, err: errors.New("make test")},
		{series: series[2], err: errors.New("no server")},
	}
	var out strings.Builder
	require.EqualError(t, report(rows, &out), "mysql-9: make test\nmariadb-10.11: no server")
	assert.Equal(t, `
DATABASE       VERSION  TEST     TEST-FAULTS
mysql-8.0      8.0.33   ok       ok
mysql-9        9.6.0    FAILED   ok
mariadb-10.11           not run  not run
`, out.String())
	require.NoError(t, report(rows[:1], &out))
}
