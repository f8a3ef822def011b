package main

import (
	"net/http"
	"slices"
	"sync/atomic"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// underPrintedRole returns the links as a fleet whose identity has only the role that policy show prints for the
// arguments. Like an administrator it is exempt from flow control, since one server stands for many.
func (l *lab) underPrintedRole(server *sandbox.Cluster, links []*sandbox.Link, args ...string) *fleet {
	_, printed := l.measure(nil, 0, slices.Concat([]string{l.programs.fleetsweep, "policy", "show", "--role", "member"}, args)...)
	var role rbacv1.ClusterRole
	sandbox.Must(l, runtime.DefaultUnstructuredConverter.FromUnstructured(sandbox.Parse(l, printed)[0].Object, &role))
	user := server.NewUser(role.Rules...)
	server.Applyf(`{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: bench},
  spec: {matchingPrecedence: 2, priorityLevelConfiguration: {name: exempt}, rules: [{subjects: [{kind: User, user: {name: %q}}],
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}],
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]}]}}`, user.User)
	members := make([]sandbox.Access, len(links))
	for i, link := range links {
		members[i] = user.Via(link)
	}
	return l.newFleet(members...)
}

// countRefusals puts a hook on each link, and counts the requests that the server then forbids.
func countRefusals(links []*sandbox.Link, hookOf func(link int) sandbox.Hook) *atomic.Int64 {
	refused := new(atomic.Int64)
	for i, link := range links {
		hook := hookOf(i)
		link.SetHook(func(x *sandbox.Exchange) {
			hook(x)
			x.ForwardThen(func(code int) {
				if code == http.StatusForbidden {
					refused.Add(1)
				}
			})
		})
	}
	return refused
}
