package rig

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDisableChangesOneFunctionOrFails(t *testing.T) {
	const source = "package p\nfunc a() { b() }\nfunc (t T) b() { a() }\nfunc c() int { return 1 }\n"
	changed, err := disable([]byte(source), "b")
	require.NoError(t, err)
	assert.Equal(t, "package p\nfunc a() { b() }\nfunc (t T) b() {return; a() }\nfunc c() int { return 1 }\n", string(changed))
	for _, function := range []string{"c", "gone"} {
		_, err := disable([]byte(source), function)
		require.ErrorContains(t, err, "no function "+function)
	}
}

func TestTheFeedWriterIsWhereTheBuildLooks(t *testing.T) {
	source, err := os.ReadFile(filepath.Join("..", "..", "..", feedFile))
	require.NoError(t, err)
	_, err = disable(source, feedWriter)
	require.NoError(t, err)
}
