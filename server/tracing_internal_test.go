package server

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// setTracingEnv sets the given NAME=VALUE pairs, and clears the other switches.
func setTracingEnv(t *testing.T, pairs string) {
	t.Helper()
	for _, name := range []string{
		"SDK_DISABLED", "TRACES_EXPORTER", "EXPORTER_OTLP_ENDPOINT", "EXPORTER_OTLP_TRACES_ENDPOINT",
		"EXPORTER_OTLP_PROTOCOL", "EXPORTER_OTLP_TRACES_PROTOCOL",
	} {
		t.Setenv("OTEL_"+name, "")
	}
	for pair := range strings.FieldsSeq(pairs) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

// Only the variables are read here: nothing is sent.
func TestTracingVariables(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1 "
	for pairs, want := range map[string]otlpProtocol{
		"":                                tracingOff,
		"EXPORTER_OTLP_PROTOCOL=grpc":     tracingOff,
		endpoint + "SDK_DISABLED=TRUE":    tracingOff,
		endpoint + "TRACES_EXPORTER=none": tracingOff,
		endpoint:                          otlpHTTP,
		"EXPORTER_OTLP_TRACES_ENDPOINT=https://[::1]:1/spans":                                otlpHTTP,
		endpoint + "TRACES_EXPORTER=otlp EXPORTER_OTLP_PROTOCOL=grpc":                        otlpGRPC,
		endpoint + "EXPORTER_OTLP_PROTOCOL=grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf": otlpHTTP,
	} {
		setTracingEnv(t, pairs)
		got, err := tracingProtocol()
		require.NoError(t, err, pairs)
		assert.Equal(t, want, got, pairs)
	}

	for pairs, want := range map[string]string{
		"TRACES_EXPORTER=otlp":                                     "set OTEL_EXPORTER_OTLP_ENDPOINT",
		endpoint + "TRACES_EXPORTER=zipkin":                        "OTEL_TRACES_EXPORTER",
		endpoint + "EXPORTER_OTLP_PROTOCOL=http/json":              "OTEL_EXPORTER_OTLP_PROTOCOL",
		"EXPORTER_OTLP_ENDPOINT=127.0.0.1:1":                       "OTEL_EXPORTER_OTLP_ENDPOINT is not a URL",
		"EXPORTER_OTLP_ENDPOINT=http://:1":                         "OTEL_EXPORTER_OTLP_ENDPOINT is not a URL",
		endpoint + "EXPORTER_OTLP_TRACES_ENDPOINT=http://u:secret": "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT is not a URL",
	} {
		setTracingEnv(t, pairs)
		_, err := tracingProtocol()
		require.ErrorContains(t, err, want, pairs)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestTracingOffInstallsNothing(t *testing.T) {
	setTracingEnv(t, "")
	s := &Server{}
	require.NoError(t, s.startTracing(t.Context()))
	assert.Nil(t, s.traces, "neither calls nor batches are traced without a provider")
	assert.Empty(t, s.closers)
}
