package main

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// appManifest has five objects, as a chart would make them. With its ReplicaSets and Pods, an app is ten.
const appManifest = `
apiVersion: apps/v1
kind: Deployment
metadata:
  labels: &labels
    app.kubernetes.io/name: shop
    app.kubernetes.io/instance: shop-production
    app.kubernetes.io/version: 2.14.1
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: shop-2.14.1
  annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: shop}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: shop}}
  template:
    metadata: {labels: *labels}
    spec:
      containers:
        - name: web
          image: example.com/shop:2.14.1
          args: [--listen=:8080]
          env: [{name: REGION, value: eu}, {name: LOG_LEVEL, value: info}]
          ports: [{name: http, containerPort: 8080}]
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
          readinessProbe: {httpGet: {path: /ready, port: http}}
---
{apiVersion: v1, kind: ServiceAccount}
---
{apiVersion: v1, kind: ConfigMap, data: {settings.yaml: "currency: EUR"}}
---
{apiVersion: v1, kind: Secret, stringData: {password: example}}
---
{apiVersion: v1, kind: Service, spec: {clusterIP: None, ports: [{port: 80}]}}
`

func (l *lab) installKinds(c *sandbox.Cluster) {
	for i := range l.size(100, 1) {
		c.Install(sandbox.CRD{Name: fmt.Sprintf("kind%ds.group%d.example.com", i, i/5), Kind: fmt.Sprintf("Kind%d", i)})
	}
}

// crowd gives the server what a cluster in use has beside the targets: other kinds, and apps in every namespace.
func (s *btpServer) crowd() {
	s.lab.installKinds(s.Cluster)
	app := sandbox.Parse(s.lab, appManifest)
	spec := func(path ...string) any {
		value, _, err := unstructured.NestedFieldNoCopy(app[0].Object, path...)
		sandbox.Must(s.lab, err)
		return value
	}
	var deployments, others []*sandbox.Object
	for i := range s.lab.size(1000, 1) {
		for _, template := range app {
			o := template.DeepCopy()
			o.SetNamespace(teamNamespace(i % s.namespaces))
			o.SetName(fmt.Sprintf("app-%d", i))
			o.SetLabels(app[0].GetLabels())
			o.SetAnnotations(app[0].GetAnnotations())
			if o.GetKind() == "Deployment" {
				deployments = append(deployments, o)
			} else {
				others = append(others, o)
			}
		}
	}
	s.Create(others...)

	var replicaSets, pods []*sandbox.Object
	for _, deployment := range s.Create(deployments...) {
		for revision := range 3 {
			replicaSets = append(replicaSets, dependentOf(deployment, "apps/v1", "ReplicaSet", revision, spec("spec")))
		}
	}
	podSpec := spec("spec", "template", "spec")
	for i, replicaSet := range s.Create(replicaSets...) {
		if i%3 == 0 {
			pods = append(pods, dependentOf(replicaSet, "v1", "Pod", 0, podSpec), dependentOf(replicaSet, "v1", "Pod", 1, podSpec))
		}
	}
	s.Create(pods...)
}

func dependentOf(owner *sandbox.Object, apiVersion, kind string, number int, spec any) *sandbox.Object {
	o := sandbox.NewObject(apiVersion, kind, owner.GetNamespace(), fmt.Sprintf("%s-%d", owner.GetName(), number))
	o.SetLabels(owner.GetLabels())
	o.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	return sandbox.With(o, spec, "spec")
}
