package sandbox_test

import (
	"context"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// With one server, each test also shows that the one before it left nothing.
var pool = sandbox.NewPool(1)

func TestMain(m *testing.M) { os.Exit(pool.RunTests(m)) }

func core(t *testing.T, access sandbox.Access) corev1.CoreV1Interface {
	t.Helper()
	client, err := kubernetes.NewForConfig(access.RESTConfig())
	require.NoError(t, err)
	return client.CoreV1()
}

func configMap(name string) *sandbox.Object { return sandbox.NewObject("v1", "ConfigMap", "", name) }

func remove(t *testing.T, access sandbox.Access, name string) error {
	t.Helper()
	return core(t, access).ConfigMaps("default").Delete(t.Context(), name, metav1.DeleteOptions{})
}

func TestResetDefeatsFinalizersAndDeadWebhooks(t *testing.T) {
	c := pool.Lease(t, 1)[0]
	id, namespaces := c.ID(), c.Keys("namespaces")
	c.InstallBTP()
	c.Create(sandbox.BTPDeleteFailed(sandbox.BTPInstance("shop", "db"), "no"), sandbox.BTPBinding("shop", "db", "db"))
	c.Delete(sandbox.BTPInstances, "shop/db")
	c.Delete("clusterroles", "view")
	c.Patch("namespaces", "kube-system", `{"metadata":{"labels":{"changed":"yes"}}}`)
	c.Apply(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.dead.example.com}
spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: shop, name: none}}`)
	c.AddWebhook(sandbox.Webhook{Name: "dead", Resource: "configmaps", Operations: "CREATE"})

	c.Reset()

	assert.Equal(t, id, c.ID())
	assert.Equal(t, namespaces, c.Keys("namespaces"))
	assert.True(t, c.Exists("clusterroles", "view"))
	assert.NotContains(t, c.Get("namespaces", "kube-system").GetLabels(), "changed")
	assert.Empty(t, c.Keys(sandbox.CRDs))
	c.Create(configMap("admitted"))
	c.InstallBTP()
	assert.Empty(t, c.Keys(sandbox.BTPInstances))
}

func TestOperatorReleasesOnlyItsOwnFinalizer(t *testing.T) {
	c := pool.Lease(t, 1)[0]
	c.InstallBTP()
	c.OperateBTP(0)
	shared := sandbox.BTPInstance("shop", "shared")
	shared.SetFinalizers([]string{"example.com/other", sandbox.BTPFinalizer})
	c.Create(shared, sandbox.BTPInstance("shop", "plain"), sandbox.BTPInstance("shop", "alive"))

	c.Delete(sandbox.BTPInstances, "shop/shared")
	c.Delete(sandbox.BTPInstances, "shop/plain")

	c.WaitGone(sandbox.BTPInstances, "shop/plain")
	sandbox.Eventually(t, "one finalizer is left", func() bool {
		return assert.ObjectsAreEqual([]string{"example.com/other"}, c.Get(sandbox.BTPInstances, "shop/shared").GetFinalizers())
	})
	assert.Equal(t, []string{sandbox.BTPFinalizer}, c.Get(sandbox.BTPInstances, "shop/alive").GetFinalizers())
}

func TestAuditShowsWhatUsersAsked(t *testing.T) {
	c := pool.Lease(t, 1)[0]
	c.Create(configMap("a"), configMap("b"))
	reader := c.NewUser(sandbox.Allow("get", "", "configmaps"))
	require.NoError(t, remove(t, c.Access, "a"))
	mark := c.Mark()
	require.True(t, apierrors.IsForbidden(remove(t, reader, "b")))

	assert.Equal(t, []string{"delete configmaps default/a", "delete configmaps default/b"}, c.Audit().Strings())
	assert.Equal(t, []string{"delete configmaps default/a"}, c.Audit().Writes().Succeeded().Strings())
	assert.Equal(t, c.Audit().By(reader.User), c.AuditSince(mark))

	revoked := c.NewUser()
	c.Revoke(revoked)
	assert.True(t, apierrors.IsUnauthorized(remove(t, revoked, "b")))
}

func TestWebhookDenies(t *testing.T) {
	c := pool.Lease(t, 1)[0]
	c.Create(configMap("a"))
	c.AddWebhook(sandbox.Webhook{
		Name: "guard", Resource: "configmaps", Operations: "DELETE",
		Deny: func(r *admissionv1.AdmissionRequest) string { return r.Name + " is in use" },
	})
	assert.ErrorContains(t, remove(t, c.Access, "a"), "a is in use")
}

func TestControllersCollectGarbage(t *testing.T) {
	c := pool.Lease(t, 1)[0]
	c.StartControllers()
	c.Apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}`)
	sandbox.Eventually(t, "there is a Pod", func() bool { return len(c.Keys("pods")) == 1 })
	c.Delete("deployments", "web")
	sandbox.Eventually(t, "there is no Pod", func() bool { return len(c.Keys("pods")) == 0 })
}

func TestLinkInjectsFaults(t *testing.T) {
	c := pool.Lease(t, 1)[0]
	c.Create(configMap("refused"), configMap("reset"), configMap("lost"), configMap("passed"))
	link := c.Link(func(x *sandbox.Exchange) {
		switch x.Name {
		case "refused":
			x.Fail(http.StatusConflict)
		case "reset":
			x.Reset()
		case "lost":
			x.LoseResponse()
		}
	})

	assert.True(t, apierrors.IsConflict(remove(t, link.Access, "refused")))
	require.Error(t, remove(t, link.Access, "reset"))
	require.Error(t, remove(t, link.Access, "lost"))
	require.NoError(t, remove(t, link.Access, "passed"))
	assert.Equal(t, []string{"delete configmaps default/lost", "delete configmaps default/passed"}, c.Audit().Strings())
	assert.Equal(t, 4, link.Stats().Writes)

	watcher, err := core(t, link.Access).ConfigMaps("default").Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.NotNil(t, (<-watcher.ResultChan()).Object)
	watcher.Stop()

	link.Silence()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, core(t, link.Access).ConfigMaps("default").Delete(ctx, "reset", metav1.DeleteOptions{}), context.DeadlineExceeded)
	assert.True(t, c.Exists("configmaps", "reset"))
}

func TestEndpointsPassForDistantClusters(t *testing.T) {
	const roundTrip = 30 * time.Millisecond
	c := pool.Lease(t, 1)[0]
	links := c.Endpoints(2, roundTrip)
	ids := map[string]bool{}
	for _, access := range []sandbox.Access{links[0].Access, links[1].Access, c.Distant(roundTrip)} {
		began := time.Now()
		system, err := core(t, access).Namespaces().Get(t.Context(), "kube-system", metav1.GetOptions{})
		require.NoError(t, err)
		assert.GreaterOrEqual(t, time.Since(began), 3*roundTrip, "TCP, TLS and the request each take a round trip")
		ids[string(system.UID)] = true
	}
	assert.Equal(t, map[string]bool{links[0].ID: true, links[1].ID: true, c.ID(): true}, ids)
}

func TestRestartKeepsObjects(t *testing.T) {
	c := pool.Lease(t, 1)[0]
	c.Create(configMap("a"))
	c.Stop()
	require.Error(t, remove(t, c.Access, "a"))
	c.Restart()
	assert.NoError(t, remove(t, c.Access, "a"))
}

func TestRunnerGivesAProgramATerminal(t *testing.T) {
	shell := sandbox.NewRunner(t, "sh")
	const script = `test -t 0 || exit 3; echo "sure?"; read answer; echo "got $answer"`
	assert.Equal(t, 3, shell.Run("-c", script).Code)

	process := shell.StartOnTerminal("-c", script)
	process.WaitForOutput("sure?")
	process.Type("yes\n")
	assert.Contains(t, process.Wait().Stdout, "got yes")
}
