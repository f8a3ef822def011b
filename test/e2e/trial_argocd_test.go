package e2e

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	argoApplications = "applications.argoproj.io"
	argoFinalizer    = "resources-finalizer.argocd.argoproj.io"
	argoController   = `
apiVersion: apps/v1
kind: StatefulSet
metadata:
  namespace: argocd
  name: argocd-application-controller
  labels: {app.kubernetes.io/part-of: argocd, app.kubernetes.io/component: application-controller}
spec:
  selector: {matchLabels: &labels {app.kubernetes.io/name: argocd-application-controller}}
  template: {metadata: {labels: *labels}, spec: {containers: [{name: main, image: example.com/none}]}}`
)

// While its controller has a Pod, Argo CD puts back what an Application applied, and prunes it when the Application goes.
func TestTrialStopsArgoCDOrIsBlockedByIt(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	tracked := func(o *sandbox.Object) *sandbox.Object {
		return withAnnotation(o, "argocd.argoproj.io/tracking-id", "shop:"+o.GroupVersionKind().Group+"/"+o.GetKind()+":"+sandbox.Key(o))
	}
	m.Install(sandbox.CRD{Name: argoApplications, Kind: "Application", Version: "v1alpha1"})
	m.Create(tracked(sandbox.BTPInstance("shop", "db")), tracked(sandbox.NewObject("v1", "ConfigMap", "archive", "orders")),
		withLabel(sandbox.NewObject("v1", "ConfigMap", "shop", "settings"), "kustomize.toolkit.fluxcd.io/name", "apps"))
	trial := f.teardown("trial-decommission", "--set", "exceptNamespaces=archive")

	assert.Contains(t, trial.endsUntouched(result.Blocked).Message, "on another cluster, which this policy cannot stop, manages ConfigMap shop/settings, ServiceInstance shop/db:")
	f.start("plan", "trial-decommission", "--cluster", m.Name, "--set", "gitops=ignore").endsAs(result.Planned)
	m.Delete("configmaps", "shop/settings")

	m.Applyf(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: main, image: example.com/none}]}, metadata: {namespace: argocd,
  name: argocd-application-controller-0, labels: {app.kubernetes.io/name: argocd-application-controller}, %s}}`, ruleOwnedBy(m.Apply(argoController)[0]))
	m.Create(withFinalizers(sandbox.NewObject("argoproj.io/v1alpha1", "Application", "argocd", "shop"), argoFinalizer))
	excepted := f.teardown("trial-decommission", "--set", "exceptNamespaces=argocd").endsUntouched(result.Blocked)
	assert.Contains(t, excepted.Message, "StatefulSet argocd/argocd-application-controller")

	m.StartControllers()
	m.OperateBTP(0)
	running := func(*sandbox.Object) bool { return m.Exists("pods", "argocd/argocd-application-controller-0") }
	m.Operate(sandbox.Operator{Resource: argoApplications, Finalizer: argoFinalizer, When: running, Clean: func(context.Context, *sandbox.Object) error {
		m.Delete("configmaps", "archive/orders")
		return nil
	}})
	var healing sync.Mutex
	f.hub.Register(m.Name, m.Link(func(*sandbox.Exchange) {
		healing.Lock()
		defer healing.Unlock()
		if m.Gone(sandbox.BTPInstances, "shop/db") && running(nil) {
			m.Create(tracked(sandbox.BTPInstance("shop", "db")))
		}
	}).Access, btpTrial)

	trial.ends(result.Deleted, "--wait", "30s")

	assert.Len(t, m.Audit().Of("delete", sandbox.BTPInstances), 1, "it was provisioned again")
	assertWritesInOrder(t, m.Audit(), "delete statefulsets argocd/argocd-application-controller", "patch applications argocd/shop",
		"delete serviceinstances shop/db", "delete namespaces argocd")
	assert.True(t, m.Alive("configmaps", "archive/orders"))
	assert.True(t, f.trialIsMarked())
}
