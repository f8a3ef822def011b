package diagnose_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot/snapshottest"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	deleted  = snapshottest.Deleted
	held     = deleted + ", finalizers: [example.com/cleanup]"
	shop     = "ns it " + deleted + ", spec: {finalizers: [kubernetes]}"
	webhook  = "validatingwebhookconfiguration operator webhooks: [{name: hook, clientConfig: {service: {namespace: ops, name: operator}}, rules: [{operations: ['*'], apiGroups: [''], resources: [secrets]}]}]"
	service  = "svc ops/operator"
	endpoint = "endpointslice ops/slice labels: {kubernetes.io/service-name: operator}, endpoints: [{conditions: {ready: %t}}]"
)

func diagnosis(c *snapshottest.Cluster, name string) *diagnose.Diagnosis {
	return snapshottest.Resolve(c, func(view *snapshot.View) *diagnose.Diagnosis {
		return diagnose.Terminating(diagnose.Case{View: view, Object: c.Object(name)})
	})
}

func TestTerminatingNamesTheRealHolder(t *testing.T) {
	for name, test := range map[string]struct {
		objects       []string
		cause         result.Cause
		holder, words string
	}{
		"a finalizer": {
			[]string{"secret a/it " + held + ", status: {conditions: [{type: Ready, status: 'False', message: not empty}, {type: Billed, status: 'True', message: fine}]}"},
			result.CauseFinalizer, "it", `example.com/cleanup remains, and its operator last said "not empty"`,
		},
		"nothing":                     {[]string{"pod a/it " + deleted}, result.CauseTerminating, "it", "its node"},
		"a webhook without Service":   {[]string{"secret a/it " + held, webhook}, result.CauseWebhookDead, "it", "Service ops/operator"},
		"a webhook that is not ready": {[]string{"secret a/it " + held, webhook, service, fmt.Sprintf(endpoint, false)}, result.CauseWebhookDead, "it", "hook of operator"},
		"a webhook that works":        {[]string{"secret a/it " + held, webhook, service, fmt.Sprintf(endpoint, true)}, result.CauseFinalizer, "it", "remains"},
		"a webhook of other kinds":    {[]string{"cm a/it " + held, webhook}, result.CauseFinalizer, "it", "remains"},
		"a Pod": {
			[]string{"pvc a/it " + deleted + ", finalizers: [kubernetes.io/pvc-protection]", "pod a/db spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: it}}]}"},
			result.CauseClaimInUse, "it", "Pod a/db",
		},
		"a dependent": {
			[]string{"cm a/it " + deleted + ", finalizers: [foregroundDeletion]", "cm a/child " + held + ", " + snapshottest.OwnedBy("it")},
			result.CauseDependent, "child", "ConfigMap a/child",
		},
		"the collector": {
			[]string{"cm a/it " + deleted + ", finalizers: [foregroundDeletion]", "cm a/child " + snapshottest.OwnedBy("it")},
			result.CauseDependent, "it", "garbage collector",
		},
		"contents":                  {[]string{shop, "cm it/inside " + held}, result.CauseNamespaceContents, "inside", "example.com/cleanup"},
		"contents behind a webhook": {[]string{shop, "secret it/inside", webhook}, result.CauseWebhookDead, "inside", "cannot be deleted"},
		"contents that live":        {[]string{shop, "cm it/inside"}, result.CauseNamespaceContents, "it", "has not deleted"},
		"the namespace controller":  {[]string{shop}, result.CauseTerminating, "it", "it is empty"},
	} {
		d := diagnosis(snapshottest.New(t, test.objects...), "it")
		assert.Equal(t, test.cause, d.Cause, name)
		assert.Equal(t, test.holder, d.Holder.Name, name)
		assert.Contains(t, d.String(), test.words, name)
	}
}

func TestRefusedTellsADenialFromAFailure(t *testing.T) {
	c := snapshottest.New(t, "secret a/it", webhook)
	denial := apierrors.NewBadRequest(`admission webhook "hook" denied the request: it is paid for`)
	for cause, refusal := range map[result.Cause]error{
		result.CauseWebhookDenied: denial, result.CauseWebhookDead: kube.FailedCall("hook"), result.CauseWebhookFailing: kube.FailedCall("other"),
		result.CauseConflict: apierrors.NewConflict(schema.GroupResource{}, "it", errors.New("changed")),
	} {
		d := snapshottest.Resolve(c, func(view *snapshot.View) *diagnose.Diagnosis {
			return diagnose.Refused(diagnose.Case{View: view, Object: c.Object("it")}, refusal)
		})
		assert.Equal(t, cause, d.Cause)
		assert.Equal(t, cause == result.CauseWebhookDenied, d.Final, cause)
	}
}

func TestADiagnosisIsFoundForAnyClusterAndNeverBlamesWhatCannotBeRead(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		objects := []string{shop}
		for i := range rapid.IntRange(1, 5).Draw(r, "objects") {
			kind := rapid.SampledFrom([]string{"cm", "secret", "pvc", "pod"}).Draw(r, "kind")
			finalizer := rapid.SampledFrom([]string{"", "example.com/cleanup", "foregroundDeletion", "orphan", "kubernetes.io/pvc-protection"}).Draw(r, "finalizer")
			owner := fmt.Sprint("o", rapid.IntRange(0, 4).Draw(r, "owner")) // it may be itself, or part of a cycle
			objects = append(objects, fmt.Sprintf("%s it/o%d %s, finalizers: [%s], %s", kind, i, deleted, finalizer, snapshottest.OwnedBy(owner)))
		}
		c := snapshottest.New(t, append(objects, webhook)...)
		hidden := rapid.Bool().Draw(r, "hidden")
		if hidden {
			c.Errors = map[string]error{"services": errors.New("it cannot be read")}
		}

		for _, name := range []string{"it", "o0"} {
			d := diagnosis(c, name)
			require.NotEmpty(r, d.Problem)
			require.NotNil(r, d.Holder.Object)
			require.False(r, hidden && d.Webhook != nil, "a webhook is dead only if its Service was seen to be")
			require.Equal(r, d.String(), diagnosis(c, name).String())
		}
	})
}
