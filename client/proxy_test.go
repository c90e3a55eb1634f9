package client

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// thisMachine reaches a listener on loopback. Unlike 127.0.0.1, it isn't exempt from proxies.
const thisMachine = "0.0.0.0"

// Go reads the proxy variables once, so each case runs in a process of its own.
func TestProxyVariables(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		noProxy string
		proxied bool
	}{
		"the name is listed":     {"other.test,stock.shop.test", false},
		"its domain is listed":   {".shop.test", false},
		"its address is listed":  {thisMachine + "/32", false},
		"another name is listed": {"other.test", true},
		"another port is listed": {"stock.shop.test:1", true},
		"nothing is listed":      {"", true},
	} {
		t.Run(name, func(t *testing.T) {
			if !inOwnProcess(t) {
				return
			}
			replica := script(t, held)
			tunnels := startProxy(t, c.noProxy, replica)
			client := connectByName(t, map[string]*scripted{"stock.shop.test": replica})

			require.NoError(t, reserve(t.Context(), client))
			assert.Equal(t, c.proxied, len(tunnels()) > 0)
		})
	}
}

func TestEachNameHasItsOwnWay(t *testing.T) {
	t.Parallel()
	if !inOwnProcess(t) {
		return
	}
	// Localhost is always exempt, and is the one name that gRPC can resolve without asking DNS.
	near, far := script(t, held), script(t, held)
	tunnels := startProxy(t, "", far)

	callUntil(t, connectByName(t, map[string]*scripted{"localhost": near, "far.test": far}), allReached(near, far))

	assert.Equal(t, []string{withHost(thisMachine, far)}, tunnels())
}

// inOwnProcess reports whether this process runs only the test t. If not, it runs such a process.
func inOwnProcess(t *testing.T) bool {
	t.Helper()
	if os.Getenv(OwnProcessVariable) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), OwnProcessVariable+"=1")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	return false
}

// OwnProcessVariable tells TestMain that the test needs no database.
const OwnProcessVariable = "STOCKSHARD_TEST_OWN_PROCESS"

func withHost(host string, replica *scripted) string {
	return host + replica.addr[strings.LastIndexByte(replica.addr, ':'):]
}

func connectByName(t *testing.T, replicas map[string]*scripted) *Client {
	t.Helper()
	var cfg Config
	for name, replica := range replicas {
		cfg.Addrs = append(cfg.Addrs, withHost(name, replica))
	}
	c, err := newClient(cfg, func(context.Context, string) ([]string, error) { return []string{thisMachine}, nil })
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// startProxy starts a proxy whose tunnels all lead to one replica, and names it in the environment.
// The result lists the addresses that it has been asked for.
func startProxy(t *testing.T, noProxy string, to *scripted) (tunnels func() []string) {
	t.Helper()
	var (
		mu    sync.Mutex
		asked []string
	)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		asked = append(asked, r.Host)
		mu.Unlock()
		replica, err := new(net.Dialer).DialContext(r.Context(), "tcp", to.addr)
		if !assert.NoError(t, err) {
			return
		}
		defer replica.Close()
		caller, _, err := http.NewResponseController(w).Hijack()
		if !assert.NoError(t, err) {
			return
		}
		defer caller.Close()
		_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(caller, replica) //nolint:errcheck // The tunnel ends with either connection.
		_, _ = io.Copy(replica, caller)
	}))
	t.Cleanup(proxy.Close)
	for name, value := range map[string]string{"HTTPS_PROXY": proxy.URL, "NO_PROXY": noProxy, "no_proxy": ""} {
		//nolint:usetesting // t.Setenv refuses a parallel test, and this process is the test's own.
		require.NoError(t, os.Setenv(name, value))
	}
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return asked
	}
}
