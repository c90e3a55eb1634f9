package dbtest

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPacketFragments(t *testing.T) {
	for size, fragments := range map[int]int{0: 1, 300: 1, maxFragment: 2, maxFragment + 1: 2} {
		sent := packet{sequence: 7, payload: bytes.Repeat([]byte{'x'}, size)}
		var wire bytes.Buffer
		require.NoError(t, sent.write(&wire))
		require.Equal(t, size+fragments*headerSize, wire.Len())
		if fragments == 2 {
			assert.Equal(t, []byte{byte(size - maxFragment), 0, 0, 8}, wire.Bytes()[headerSize+maxFragment:][:headerSize])
		}

		got, err := readPacket(&wire)
		require.NoError(t, err)
		assert.Equal(t, sent.sequence, got.sequence)
		assert.Equal(t, size, bytes.Count(got.payload, []byte{'x'}))
		assert.Zero(t, wire.Len())
	}
}
