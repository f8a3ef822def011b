package diagnose_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot/snapshottest"
	"github.com/fleetsweep/fleetsweep/executor/result"
)

func examine(c *snapshottest.Cluster, stuckFor time.Duration) result.Diagnosis {
	return snapshottest.Resolve(c, func(view *snapshot.View) result.Diagnosis {
		return diagnose.Cluster(view, snapshottest.Member, stuckFor)
	})
}

// brief reads like "cause name [held] [waiting] [fixes]".
func brief(f result.Finding) string {
	var objects, waiting, fixes []string
	for _, o := range f.Objects {
		objects = append(objects, o.Name)
	}
	for _, o := range f.Waiting {
		waiting = append(waiting, o.Name)
	}
	for _, fix := range f.Fixes {
		fixes = append(fixes, fix.Name+fix.Finalizer)
	}
	return fmt.Sprint(f.Cause, " ", f.Name, " ", objects, waiting, fixes)
}

func TestClusterFindsRootCauses(t *testing.T) {
	const (
		claim      = "pvc a/data " + deleted + ", finalizers: [kubernetes.io/pvc-protection]"
		mounts     = "spec: {nodeName: node, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}"
		backend    = "spec: {service: {namespace: ops, name: missing}}"
		foreground = deleted + ", finalizers: [foregroundDeletion], "
		hooks      = "validatingwebhookconfiguration operator webhooks: [{name: hook, clientConfig: {service: {namespace: ops, name: operator}}, "
	)
	for name, test := range map[string]struct{ objects, want []string }{
		"live objects":     {[]string{"cm a/x finalizers: [example.com/cleanup]"}, nil},
		"a recent delete":  {[]string{"cm a/x deletionTimestamp: '2030-01-31T11:56:00Z', finalizers: [example.com/cleanup]"}, nil},
		"a Pod on no node": {[]string{"pod a/x " + deleted}, []string{"terminating Pod [x] [] []"}},
		"a namespace with two causes": {
			[]string{shop, "cm it/x " + held, "cm it/y " + held, "secret it/z " + deleted + ", finalizers: [other.io/f]"},
			[]string{"finalizer example.com/cleanup [x y] [it] [example.com/cleanup]", "finalizer other.io/f [z] [it] [other.io/f]"},
		},
		"a finalizer that guards storage": {
			[]string{"pv x " + deleted + ", finalizers: [kubernetes.io/pv-protection]"}, []string{"finalizer kubernetes.io/pv-protection [x] [] []"},
		},
		"a claim of a live Pod":  {[]string{claim, "pod a/db " + mounts}, []string{"claim-in-use PersistentVolumeClaim [data] [] [db]"}},
		"a claim of a stuck Pod": {[]string{claim, "pod a/db " + held + ", " + mounts}, []string{"finalizer example.com/cleanup [db] [data] [example.com/cleanup]"}},
		"owners of each other": {
			[]string{"cm a/x " + foreground + snapshottest.OwnedBy("z"), "cm a/z " + foreground + snapshottest.OwnedBy("x")},
			[]string{"dependent ConfigMap [z] [x] []"},
		},
		"a dead webhook":          {[]string{webhook, "secret a/x " + held}, []string{"webhook-dead hook [x] [] [operator]"}},
		"a webhook that works":    {[]string{webhook, service, fmt.Sprintf(endpoint, true)}, nil},
		"one that fails open":     {[]string{hooks + "failurePolicy: Ignore, rules: [{operations: [DELETE]}]}]"}, nil},
		"one for creation alone":  {[]string{hooks + "rules: [{operations: [CREATE]}]}]"}, nil},
		"one beside one that may": {[]string{hooks + "rules: [{operations: [DELETE]}]}, {name: by-url}]"}, []string{"webhook-dead hook [] [] []"}},
		"dead APIServices": {
			[]string{"apiservice v1.a.io " + backend, "apiservice v1.b.io " + backend, "apiservice v1.metrics.k8s.io " + backend, "apiservice v1.local.io"},
			[]string{
				"apiservice-unavailable v1.a.io [] [] [v1.a.io v1.b.io]", "apiservice-unavailable v1.b.io [] [] [v1.a.io v1.b.io]",
				"apiservice-unavailable v1.metrics.k8s.io [] [] [v1.a.io v1.b.io v1.metrics.k8s.io]",
			},
		},
		"a namespace that's gone": {[]string{"cm lost/x", "cm lost/z " + held}, []string{"namespace-gone  [x z] [] [x]"}},
	} {
		t.Run(name, func(t *testing.T) {
			found := examine(snapshottest.New(t, append(test.objects, "ns a", "ns ops")...), 5*time.Minute)

			var got []string
			for _, f := range found.Findings {
				got = append(got, brief(f))
			}
			assert.Equal(t, test.want, got)
			assert.Equal(t, test.want == nil, found.Health == result.Healthy)
		})
	}
}

func TestClusterIsNeverHealthyWhereAReadFails(t *testing.T) {
	for _, resource := range []string{"namespaces", "secrets", "services", "endpointslices", "validatingwebhookconfigurations", "apiservices"} {
		c := snapshottest.New(t, "ns ops", webhook, service, fmt.Sprintf(endpoint, true))
		c.Errors = map[string]error{resource: errors.New("it broke")}

		found := examine(c, 0)

		assert.Equal(t, result.Unknown, found.Health, resource)
		assert.Equal(t, []result.Unread{{Cause: result.CauseError, Message: "it broke"}}, found.Unread, resource)
	}
}
