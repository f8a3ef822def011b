package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

func endedSweep(format v1.NotifyFormat, members ...result.Cluster) *v1.Sweep {
	sweep := &v1.Sweep{
		Spec:   v1.SweepSpec{Notify: &v1.Notify{SecretRef: v1.SecretRef{Name: "hook", Key: "url"}, Format: format}},
		Status: v1.SweepStatus{CurrentRun: &v1.Run{Number: 1, Mode: v1.ModeRun}},
	}
	conclude(&sweep.Status, resultOf("report.json", reportOf(members...), 1))
	return sweep
}

// urlSecret answers every Get with a Secret that holds the address.
type urlSecret struct {
	client.Reader
	address string
}

func (s urlSecret) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	into.(*corev1.Secret).Data = map[string][]byte{"url": []byte(s.address)}
	return nil
}

func notifyAt(t *testing.T, address string) error {
	n, sweep := newNotifier(urlSecret{address: address}), endedSweep(v1.NotifyJSON)
	n.pause = time.Millisecond
	return n.send(t.Context(), sweep, newNotification(sweep, stateAfterRun(&sweep.Status), &runResult{}))
}

func TestNotifierTriesAgainOnlyWhereThatMayHelp(t *testing.T) {
	for code, attempts := range map[int]int32{204: 1, 307: 1, 404: 1, 429: 3, 503: 3} {
		var calls atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(code)
		}))
		err := notifyAt(t, "\ufeff"+server.URL+"/token\r\n")
		server.Close()
		assert.Equal(t, attempts, calls.Load(), code)
		if code == http.StatusNoContent {
			assert.NoError(t, err)
		} else {
			assert.EqualError(t, err, fmt.Sprint("the webhook answered ", code))
		}
	}
}

func TestNotifierNeverQuotesTheSecret(t *testing.T) {
	dead := httptest.NewServer(http.NotFoundHandler())
	dead.Close()
	assert.EqualError(t, notifyAt(t, dead.URL+"/token"), "there is no connection to the webhook")
	for _, value := range []string{"", "a password", "file:///token", "http://%token"} {
		assert.EqualError(t, notifyAt(t, value), "the key url of the Secret hook holds no http or https URL")
	}
}

func TestLinkLocalAddressesAreToldFromOthers(t *testing.T) {
	for address, refused := range map[string]bool{"169.254.7.7:80": true, "[fe80::7]:80": true, "[::ffff:169.254.7.7]:80": true, "127.0.0.1:80": false} {
		assert.Equal(t, refused, checkAddress(address) != nil, address)
	}
}

func TestSlackMessageIsShortAndKeepsTextAsText(t *testing.T) {
	members := []result.Cluster{{Name: "worst", Outcome: result.Failed, Message: "<!channel>\x1b[2J\n" + strings.Repeat("é", 5000)}}
	for i := range 500 {
		members = append(members, result.Cluster{Name: fmt.Sprint("m", i), Outcome: result.Stuck})
	}
	sweep := endedSweep(v1.NotifySlack, members...)
	body, err := newNotification(sweep, stateAfterRun(&sweep.Status), &runResult{}).encode(v1.NotifySlack)
	require.NoError(t, err)
	var message slackMessage
	require.NoError(t, json.Unmarshal(body, &message))
	assert.Contains(t, message.Text, "1 failed, 500 stuck\n• worst is failed: &lt;!channel&gt; [2J é")
	assert.Contains(t, message.Text, "and 491 more")
	assert.Less(t, len(message.Text), 2000)
}
