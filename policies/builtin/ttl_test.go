package builtin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

func TestTTLMarksAreReadAsTheirToolsDefineThem(t *testing.T) {
	now := time.Date(2030, time.January, 31, 12, 0, 0, 0, time.UTC)
	verdict := func(labels, annotations map[string]string) string {
		policy, o := &ttl{deploymentTime: "deployment-time"}, &kube.Object{Resource: &kube.Secrets,
			Namespace: "a", CreationTimestamp: metav1.NewTime(now.Add(-48 * time.Hour)), Labels: labels, Annotations: annotations}
		ref, found := policy.refTo(o, policy.expiryOf(o), now)
		switch {
		case !found:
			return "alive"
		case ref.Keep != "":
			return "kept"
		default:
			return "expired"
		}
	}
	for key, verdicts := range map[string]map[string][]string{
		janitorTTL: {
			"expired": {"60s", "5m", "47h", "1d"},
			"alive":   {"48h", "3d", "1w", "forever", "Forever", "0s", "0d", "99999999999999999999w"},
			"kept":    {"", "7", "1h30m", "1.5h", "-1h", "1H", "1day", "2020-01-01"},
		},
		janitorExpires: {
			"expired": {"2030-01-31", "2030-01-31T11:59", "2030-01-31T11:59:59Z", "2030-1-5"},
			"alive":   {"2030-02-01", "2030-01-31T12:00", "2030-01-31T12:00:01Z"},
			"kept":    {"1h", "2020-01-01T10:00:00+02:00", "2020-02-30", "31.01.2020"},
		},
		kyvernoTTL: {
			"expired": {"0", "0s", "90m", "1d12h", "1.5d", "1day", "47hours", "2030-01-31", "2030-01-31T115959Z"},
			"alive":   {"2.5d", "1d25h", "1w", "3days", "2030-02-01", "2030-01-31T120001Z"},
			"kept":    {"", "7", "forever", "1y", "1h5", "x1h", "2020-01-01T1000Z"},
		},
		expiresKey: {
			"expired": {"2030-01-30", "2030-01-31T115959Z", "2030-01-31T13:00:00+02:00"},
			"alive":   {"2030-01-31", "2030-01-31T12:00:01Z"},
			"kept":    {"", "1h", "yesterday"},
		},
	} {
		for want, values := range verdicts {
			for _, value := range values {
				marks := map[string]string{key: value}
				asLabel, asAnnotation := "alive", want
				switch key {
				case kyvernoTTL:
					asLabel, asAnnotation = want, "alive"
				case expiresKey:
					asLabel = want
				}
				assert.Equal(t, asLabel, verdict(marks, nil), "label %s=%s", key, value)
				assert.Equal(t, asAnnotation, verdict(nil, marks), "annotation %s=%s", key, value)
			}
		}
	}

	expired := map[string]string{kyvernoTTL: "1h"}
	assert.Equal(t, "expired", verdict(expired, map[string]string{janitorTTL: "1d", "deployment-time": "2030-01-30T11:00:00Z"}))
	assert.Equal(t, "expired", verdict(expired, map[string]string{"deployment-time": "2020-01-01T00:00:00Z"}))
	for key, value := range map[string]string{
		janitorTTL: "1w", janitorExpires: "2031-01-01", expiresKey: "2031-01-01", "fleetsweep.io/Expires": "2031-01-01",
		kyvernoTTL: "1w", "deployment-time": "2030-01-31T11:30:00Z",
	} {
		assert.Equal(t, "alive", verdict(expired, map[string]string{key: value}), "the latest mark holds, and that is %s", key)
	}
	assert.Equal(t, "kept", verdict(expired, map[string]string{"deployment-time": "lately"}))
	assert.Equal(t, "kept", verdict(expired, map[string]string{janitorTTL: "soon"}))
	assert.Equal(t, "kept", verdict(expired, map[string]string{kyvernoPropagation: "Orphan"}))
	assert.Equal(t, "alive", verdict(map[string]string{expiresKey: "2020-01-01"}, map[string]string{expiresKey: "2040-01-01"}))
}
