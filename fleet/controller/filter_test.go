package controller

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFilterKeepsRequestsInOneNamespace(t *testing.T) {
	const same, refused = "same", ""
	for request, want := range map[string]string{
		"GET /apis":                                                     same,
		"GET /apis/apps/v1":                                             same,
		"GET /api/v1/namespaces/fleet":                                  same,
		"GET /api/v1/namespaces/kube-system":                            same,
		"GET /api/v1/namespaces/fleet/secrets/a":                        same,
		"DELETE /apis/apps/v1/namespaces/fleet/deployments/a":           same,
		"POST /apis/authentication.k8s.io/v1/selfsubjectreviews":        same,
		"GET /apis/apiextensions.k8s.io/v1/customresourcedefinitions/a": same,

		"GET /api/v1/secrets":           "/api/v1/namespaces/fleet/secrets",
		"GET /apis/apps/v1/deployments": "/apis/apps/v1/namespaces/fleet/deployments",

		"GET /api/v1/namespaces/team/secrets/a":                            same,
		"GET /apis/cluster.x-k8s.io/v1beta2/namespaces/team/clusters":      same,
		"GET /api/v1/namespaces/team/configmaps":                           refused,
		"DELETE /api/v1/namespaces/team/secrets/a":                         refused,
		"GET /api/v1/namespaces/other/secrets":                             refused,
		"GET /api/v1/namespaces/fleet-2/secrets/a":                         refused,
		"GET /api/v1/namespaces/kube-system/secrets":                       refused,
		"GET /api/v1/namespaces/fleet/../other/secrets":                    refused,
		"GET /api/v1/watch/secrets":                                        refused,
		"GET /api/v1/nodes/a":                                              refused,
		"GET /logs/":                                                       refused,
		"DELETE /api/v1/secrets":                                           refused,
		"DELETE /api/v1/namespaces/fleet":                                  refused,
		"PATCH /api/v1/namespaces/kube-system":                             refused,
		"PUT /api/v1/namespaces/fleet/finalize":                            refused,
		"POST /api/v1/namespaces":                                          refused,
		"DELETE /apis/apiextensions.k8s.io/v1/customresourcedefinitions/a": refused,
	} {
		method, path, _ := strings.Cut(request, " ")
		got, ok := (&namespaceFilter{namespace: "fleet", inventory: []string{"team"}}).route(method, path)
		if !ok {
			got = refused
		} else if got == path {
			got = same
		}
		assert.Equal(t, want, got, request)
	}
}
