//go:build python

package transport_test

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// Python's grpcio is built on gRPC's C core, as are the libraries for C++, Ruby and PHP.
func TestPython(t *testing.T) {
	t.Parallel()
	testServiceConfig(t, dialPython)
}

func dialPython(t *testing.T, config string, gzip bool, addrs ...string) channel {
	t.Helper()
	compression := "NoCompression"
	if gzip {
		compression = "Gzip"
	}
	python := exec.CommandContext(context.WithoutCancel(t.Context()), cmp.Or(os.Getenv("STOCKSHARD_PYTHON"), "python3"),
		"testdata/channel.py", "ipv4:"+strings.Join(addrs, ","), config, compression)
	python.Stderr = t.Output()
	stdin, err := python.StdinPipe()
	require.NoError(t, err)
	stdout, err := python.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, python.Start())
	t.Cleanup(func() {
		assert.NoError(t, stdin.Close())
		assert.NoError(t, python.Wait())
	})

	calls, answers := json.NewEncoder(stdin), json.NewDecoder(stdout)
	return func(method string, request, reply proto.Message) error {
		encoded, err := proto.Marshal(request)
		require.NoError(t, err)
		require.NoError(t, calls.Encode(map[string]any{"method": method, "request": encoded, "timeout": harness.Patience.Seconds()}))
		var answer struct {
			Reply   []byte `json:"reply"`
			Code    int32  `json:"code"`
			Message string `json:"message"`
			Status  []byte `json:"status"`
		}
		require.NoError(t, answers.Decode(&answer), "Python gave no answer: does it have grpcio?")
		if answer.Code == 0 {
			return proto.Unmarshal(answer.Reply, reply)
		}
		failure := new(statuspb.Status)
		require.NoError(t, proto.Unmarshal(answer.Status, failure))
		failure.Code, failure.Message = answer.Code, answer.Message
		return status.ErrorProto(failure)
	}
}
