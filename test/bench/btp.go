package main

import (
	"fmt"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

var btpCleanup = []string{"btp-cleanup", "--set", "active=true"}

const (
	// Without the versions, kubectl would miss its discovery cache each time.
	btpKinds     = "servicebindings.v1.services.cloud.sap.com serviceinstances.v1.services.cloud.sap.com"
	btpResources = "-resources=" + btpKinds

	forEachKind   = "for kind in " + btpKinds + "; do "
	kubectlDelete = forEachKind + "kubectl delete $kind --all -A; done"
	kubectlPoll   = forEachKind + `kubectl delete $kind --all -A --wait=false
		while left=$(kubectl get $kind -A -o name) && [ -n "$left" ]; do sleep 0.1; done; done`
)

// btpServer is a server with the BTP CRDs, a live operator, and the namespaces team-0, team-1, …
type btpServer struct {
	*sandbox.Cluster
	lab        *lab
	namespaces int
}

func teamNamespace(i int) string { return fmt.Sprintf("team-%d", i) }

func (l *lab) newBTPServer(namespaces int) *btpServer {
	s := &btpServer{Cluster: l.pool.Lease(l, 1)[0], lab: l, namespaces: namespaces}
	s.InstallBTP()
	s.OperateBTP(operatorDelay)
	objects := make([]*sandbox.Object, namespaces)
	for i := range objects {
		objects[i] = sandbox.NewObject("v1", "Namespace", "", teamNamespace(i))
	}
	s.Create(objects...)
	return s
}

// removal is the job of removing n objects, half of them instances and half bindings, spread over the namespaces.
func (s *btpServer) removal(n int) job {
	return job{prepare: func() { s.fill(n / 2) }, verify: s.mustBeEmpty}
}

func (s *btpServer) fill(pairs int) {
	if pairs == 0 {
		return
	}
	name := func(i int) string { return fmt.Sprintf("service-%d", i) }
	first := s.Create(sandbox.BTPInstance(teamNamespace(0), name(0)), sandbox.BTPBinding(teamNamespace(0), name(0), name(0)))
	for _, original := range first {
		s.Replicate(original, pairs-1, func(i int, replica *sandbox.Object) {
			replica.SetNamespace(teamNamespace((i + 1) % s.namespaces))
			replica.SetName(name(i + 1))
			if replica.GetKind() == "ServiceBinding" {
				sandbox.With(replica, name(i+1), "spec", "serviceInstanceName")
			}
		})
	}
	// Reading all back checks the copies, and waits until the server's cache has them.
	for _, resource := range []string{sandbox.BTPInstances, sandbox.BTPBindings} {
		sandbox.Eventually(s.lab, "the server has all "+resource, func() bool { return len(s.List(resource)) == pairs })
	}
}

func (s *btpServer) mustBeEmpty() {
	s.lab.mustHaveNone(s.Cluster, "", sandbox.BTPInstances, sandbox.BTPBindings)
}

// mustHaveNone stops the workload if any object of the resources matches the label selector.
func (l *lab) mustHaveNone(c *sandbox.Cluster, selector string, resources ...string) {
	for _, resource := range resources {
		list, err := c.Resource(resource).List(l.Context(), metav1.ListOptions{LabelSelector: selector})
		sandbox.Must(l, err)
		if len(list.Items) > 0 {
			l.Fatalf("the job was not done: %d %s are left", len(list.Items), resource)
		}
	}
}

// endpoints returns n members that all show the server's objects.
func (s *btpServer) endpoints(n int) ([]*sandbox.Link, *fleet) {
	links := s.Endpoints(n, roundTrip)
	members := make([]sandbox.Access, n)
	for i, link := range links {
		members[i] = link.Access
	}
	return links, s.lab.newFleet(members...)
}

// tenants returns a member for each namespace, which shows only that namespace and its BTP objects.
func (s *btpServer) tenants() ([]*sandbox.Link, *fleet) {
	links, f := s.endpoints(s.namespaces)
	confine(links)
	return links, f
}

// confine gives each link a namespace of its own.
func confine(links []*sandbox.Link) { confineTo(links, func(i int) int { return i }) }

func confineTo(links []*sandbox.Link, tenant func(link int) int) {
	for i, link := range links {
		link.SetHook(tenantHook(tenant(i)))
	}
}

// tenantHook narrows the lists of namespaces, and of the BTP objects in them, to one namespace.
func tenantHook(tenant int) sandbox.Hook {
	return func(x *sandbox.Exchange) {
		if x.Namespace == "" && (x.Is("", sandbox.BTPInstances) || x.Is("", sandbox.BTPBindings)) {
			x.Request.URL.Path = path.Join(path.Dir(x.Request.URL.Path), "namespaces", teamNamespace(tenant), x.Resource)
		} else if x.Is("list", "namespaces") {
			x.Request.URL.RawQuery += "&fieldSelector=metadata.name%3D" + teamNamespace(tenant)
		}
	}
}
