package main

import (
	"cmp"
	"errors"
	"os"
	"os/user"
	"strings"

	"github.com/stockshard/stockshard/client"
)

// maxAttempts is enough to pass over a replica that is restarting, and few enough to report within
// a second that no replica answers.
const maxAttempts = 5

// remote holds the flags that say which server to call, and as whom.
type remote struct {
	Server string `default:"${default_address}" placeholder:"ADDR" help:"The server's host:port, or several replicas with commas between. Default: ${default}."` //nolint:lll // A struct tag can't be split.
	Actor  string `placeholder:"NAME" help:"Who to name in an event's history. Default: your user name."`
	credentialFlags

	client *client.Client
}

func (r *remote) connect() (_ *client.Client, err error) {
	if strings.Contains(r.Server, "@") {
		return nil, errors.New("--server takes a stockshard server's host:port, not a DSN")
	}
	cfg := client.Config{
		Addrs: strings.Split(r.Server, ","), Actor: cmp.Or(r.Actor, userName()),
		AllowCleartextToken: r.AllowCleartextToken, MaxAttempts: maxAttempts,
	}
	if cfg.TLS, err = r.tlsConfig(); err != nil {
		return nil, err
	}
	if cfg.Token, err = r.token(); err != nil {
		return nil, err
	}
	r.client, err = client.New(cfg)
	return r.client, err
}

func (r *remote) disconnect() {
	if r.client != nil {
		r.client.Close()
	}
}

func userName() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return os.Getenv("USER")
}
