package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	// patience bounds one call, to the service or to the webhook.
	patience = 30 * time.Second
	// minSecretLength is that of 24 bytes in base64, the least that Standard Webhooks allows.
	minSecretLength = 32
)

// A Webhook is a receiver, and the secret that it shares with the relay.
type Webhook struct {
	url    string
	signer *standardwebhooks.Webhook
	client *http.Client
}

// NewWebhook checks a receiver's address and secret. Its errors quote neither.
func NewWebhook(address, secret string) (*Webhook, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the webhook's URL must begin with https:// or http://, and name a host")
	}
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil || len(strings.TrimPrefix(secret, "whsec_")) < minSecretLength {
		return nil, errors.New(`the webhook's secret must be at least 24 bytes in base64, as from "openssl rand -base64 32"`)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = senders
	return &Webhook{address, signer, &http.Client{
		Transport: transport, Timeout: patience,
		// A redirect would turn the POST into a GET, whose success would lose the change.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func (w *Webhook) send(ctx context.Context, m message) error {
	request, err := w.signedRequest(ctx, m)
	if err != nil {
		return err
	}
	response, err := w.client.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err // The URL may have a key in it.
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 64<<10) // Only a connection whose reply was read is used again.
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered with status %d", response.StatusCode)
	}
	return nil
}

func (w *Webhook) signedRequest(ctx context.Context, m message) (*http.Request, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := w.signer.Sign(m.id, now, body)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(standardwebhooks.HeaderWebhookID, m.id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, err
}
