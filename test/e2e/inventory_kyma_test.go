package e2e

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	kymaRuntimes = "runtimes.infrastructuremanager.kyma-project.io"
	kymaPlan     = "kyma-project.io/broker-plan-name"
	kymaMonth    = 30 * 24 * time.Hour
)

// newKymaFixture has a hub that serves Runtimes, and whose namespace is kcp-system. It has no Runtime yet.
func newKymaFixture(t *testing.T, members int) *fixture {
	t.Helper()
	f := newFixtureWithOwnHub(t, members)
	f.hub.InstallUpstream("kyma/infrastructuremanager.kyma-project.io_runtimes.yaml", sandbox.CRD{Name: kymaRuntimes, Kind: "Runtime"})
	f.hub.Namespace = "kcp-system"
	f.useHub(f.hub.Access)
	return f
}

func (f *fixture) addKymaRuntime(id, plan string, age time.Duration, access sandbox.Access) {
	f.t.Helper()
	// Only a copy that goes straight into etcd can be backdated.
	draft := f.hub.Applyf(`
apiVersion: infrastructuremanager.kyma-project.io/v1
kind: Runtime
metadata:
  name: draft
  namespace: kcp-system
  labels: {kyma-project.io/runtime-id: %s, kyma-project.io/broker-plan-name: %s, kyma-project.io/subaccount-id: subaccount-1}
spec:
  security: {administrators: [], networking: {filter: {egress: {enabled: false}}}}
  shoot:
    {name: c-1, purpose: evaluation, region: eu, platformRegion: cf-eu10, secretBindingName: trial, provider: {type: aws, workers: []},
     networking: {nodes: 127.1.0.0/16, pods: 127.2.0.0/16, services: 127.3.0.0/16}}`, id, plan)[0]
	f.hub.Replicate(draft, 1, func(_ int, runtime *sandbox.Object) {
		runtime.SetName(id)
		runtime.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-age)))
	})
	f.hub.Delete(kymaRuntimes, "kcp-system/draft")
	f.setKymaSecret(id, access)
}

// setKymaSecret writes a Secret that says "trial", as that of every runtime does which began as one.
func (f *fixture) setKymaSecret(id string, access sandbox.Access) {
	f.t.Helper()
	f.hub.Applyf(`
apiVersion: v1
kind: Secret
metadata:
  name: kubeconfig-%s
  namespace: %s
  labels:
    kyma-project.io/runtime-id: %[1]s
    kyma-project.io/broker-plan-name: trial
    operator.kyma-project.io/kyma-name: %[1]s
    operator.kyma-project.io/managed-by: infrastructure-manager
data: {config: %[3]s}`, id, f.hub.Namespace, inBase64(access.Kubeconfig()))
}

func TestKymaRuntimesAreAnInventory(t *testing.T) {
	t.Parallel()
	f := newKymaFixture(t, 1)
	f.addKymaRuntime("whole", "trial", kymaMonth, f.member.Access)
	f.addKymaRuntime("upgraded", "aws", kymaMonth, f.member.Unreachable())
	f.addKymaRuntime("young", "trial", time.Hour, f.member.Unreachable())
	f.addKymaRuntime("secretless", "trial", kymaMonth, f.member.Access)
	f.hub.Delete("secrets", "kcp-system/kubeconfig-secretless")
	f.setKymaSecret("without-runtime", f.member.Unreachable())

	f.sweepsAllButTheBroken("whole", map[string]result.Cause{"secretless": result.CauseNoCredentials},
		"--from", "kyma", "-l", kymaPlan+"=trial", "--older-than", "14d")
}

func TestKymaSecretsAreTheInventoryOnlyWhereRuntimesAreKnownNotToBeServed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.setKymaSecret("whole", f.member.Access)
	f.setKymaSecret("keyless", f.member.Access)
	f.hub.Patch("secrets", "kubeconfig-keyless", `{"data": {"config": null}}`)

	f.sweepsAllButTheBroken("whole", map[string]result.Cause{"keyless": result.CauseNoCredentials}, "--from", "kyma")

	for _, code := range []int{http.StatusForbidden, http.StatusInternalServerError} {
		f.useHub(f.hub.Link(func(x *sandbox.Exchange) {
			if x.Is("list", kymaRuntimes) {
				x.Fail(code)
			}
		}).Access)
		assert.Contains(t, f.run("clusters", "--from", "kyma").exits(2).Stderr, "list "+kymaRuntimes)
	}
}

func TestKymaKeyThatIsMissingDuringARotationIsWaitedFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.setKymaSecret("rotating", f.member.Access)
	f.hub.Patch("secrets", "kubeconfig-rotating", `{"data": {"config": null}}`)
	var reads atomic.Int32
	f.useHub(f.hub.Link(func(x *sandbox.Exchange) {
		if x.Is("get", "secrets") && reads.Add(1) == 3 {
			f.setKymaSecret("rotating", f.member.Access)
		}
	}).Access)

	run := f.run("plan", f.leftoverPolicy(), "--from", "kyma", "--all").exits(0)

	assert.Equal(t, map[string]string{"rotating": "clean"}, run.verdicts())
}
