package controller

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	notifyTimeout  = 10 * time.Second
	notifyAttempts = 3
)

var errNodeAddress = errors.New("the URL leads to a link-local address, which the controller does not call")

// notifier posts summaries to webhooks. A webhook's URL is a credential, and whoever writes a Sweep may point at any
// key of any Secret in the namespace, so no error holds a part of the URL or of the answer.
type notifier struct {
	secrets client.Reader
	http    *http.Client
	// pause comes before the second attempt, and twice as much before the third.
	pause time.Duration
}

func newNotifier(secrets client.Reader) *notifier {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error { return checkAddress(address) }}
	return &notifier{secrets: secrets, pause: time.Second, http: &http.Client{
		Timeout:       notifyTimeout,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSHandshakeTimeout: notifyTimeout, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// checkAddress sees the address after its name was resolved. Link-local ones belong to the node, not to a webhook.
func checkAddress(address string) error {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil || parsed.Addr().IsLinkLocalUnicast() {
		return errNodeAddress
	}
	return nil
}

// send posts the summary of the Sweep's last run.
func (n *notifier) send(ctx context.Context, sweep *v1.Sweep, summary *notification) error {
	address, err := n.address(ctx, sweep)
	if err != nil {
		return err
	}
	body, err := summary.encode(sweep.Spec.Notify.Format)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		again, err := n.post(ctx, address, body)
		if !again || attempt == notifyAttempts {
			return err
		}
		select {
		case <-time.After(time.Duration(attempt) * n.pause):
		case <-ctx.Done():
			return err
		}
	}
}

func (n *notifier) address(ctx context.Context, sweep *v1.Sweep) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	ref := sweep.Spec.Notify.SecretRef
	var secret corev1.Secret
	if err := n.secrets.Get(ctx, client.ObjectKey{Namespace: sweep.Namespace, Name: ref.Name}, &secret); err != nil {
		return "", err
	}
	address := strings.TrimSpace(strings.TrimPrefix(string(secret.Data[ref.Key]), "\ufeff"))
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return "", fmt.Errorf("the key %s of the Secret %s holds no http or https URL", ref.Key, ref.Name)
	}
	return address, nil
}

// post reports whether another attempt may succeed.
func (n *notifier) post(ctx context.Context, address string, body []byte) (again bool, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return false, errors.New("the URL is not valid")
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", kube.UserAgent)
	resp, err := n.http.Do(req)
	switch {
	case errors.Is(err, errNodeAddress):
		return false, errNodeAddress
	case err == nil:
	case kube.IsUntrusted(err):
		return false, errors.New("the webhook's certificate is not trusted")
	case kube.IsTimeout(err):
		return true, errors.New("the webhook did not answer in time")
	default:
		return true, errors.New("there is no connection to the webhook")
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode < http.StatusMultipleChoices {
		return false, nil
	}
	return resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests,
		fmt.Errorf("the webhook answered %d", resp.StatusCode)
}
