package connect

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/certtest"
)

func TestABadSourceNamesItsFlagAndQuotesNoSecret(t *testing.T) {
	t.Parallel()
	const dsn = "ann@tcp(db)/sales"
	cert, other := certtest.NewCA(t), certtest.NewCA(t)
	for want, source := range map[string]Source{
		"--dsn or --dsn-file, not both":                 {DSN: dsn, DSNFile: certtest.File(t, dsn)},
		"--dsn-file must name a file":                   {DSNFile: "ann:secret@tcp(db)/sales"},
		"is empty":                                      {DSNFile: certtest.File(t, "\n")},
		"must hold one line":                            {DSN: dsn, PasswordFile: certtest.File(t, "secret\nsecret\n")},
		"is not a regular file":                         {DSN: dsn, PasswordFile: t.TempDir()},
		"--database-password-file must name a file":     {DSN: dsn, PasswordFile: "secret"},
		"holds no PEM certificate":                      {DSN: dsn, CA: certtest.File(t, "secret")},
		"--database-cert and --database-key together":   {DSN: dsn, Cert: cert.CertFile},
		"private key does not match":                    {DSN: dsn, Cert: cert.CertFile, Key: other.KeyFile},
		"tls=skip-verify, but the --database flags for": {DSN: dsn + "?tls=skip-verify", CA: cert.CertFile},
	} {
		_, err := source.config()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, strings.ReplaceAll(err.Error(), t.Name(), ""), "secret")
	}
}
