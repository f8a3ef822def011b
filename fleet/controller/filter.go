package controller

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
)

// namespaceFilter is the transport through which a run reaches the hub cluster. Whatever RBAC allows, it lets through
// only requests within one namespace, reads of the inventory, and the few that identify the hub and discover its kinds.
type namespaceFilter struct {
	next      http.RoundTripper
	namespace string
	// inventory has the namespaces in which inventoryResources may be read.
	inventory []string
	// prefix is the path of the server's address, as behind a proxy for many clusters.
	prefix string
}

var inventoryResources = []string{"secrets", "clusters", "runtimes"}

// filtered returns a copy of config that sends its requests through a namespaceFilter.
func filtered(config *rest.Config, namespace string, inventory []string) (*rest.Config, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &namespaceFilter{next: next, namespace: namespace, inventory: inventory, prefix: strings.TrimSuffix(server.Path, "/")}
	})
	return config, nil
}

func (f *namespaceFilter) RoundTrip(req *http.Request) (*http.Response, error) {
	path, ok := f.route(req.Method, strings.TrimPrefix(req.URL.Path, f.prefix))
	if !ok {
		return f.refuse(req), nil
	}
	req = req.Clone(req.Context())
	req.URL.Path, req.URL.RawPath = f.prefix+path, ""
	return f.next.RoundTrip(req)
}

// route returns the path to ask for instead, or false.
func (f *namespaceFilter) route(method, path string) (string, bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	if slices.ContainsFunc(parts, func(part string) bool { return part == "" || part == "." || part == ".." }) {
		return "", false
	}
	rootLength, isAPI := map[string]int{"api": 2, "apis": 3}[parts[0]]
	if !isAPI || len(parts) <= rootLength {
		return path, method == http.MethodGet && (isAPI || path == "/version")
	}
	root, below := "/"+strings.Join(parts[:rootLength], "/"), parts[rootLength:]
	switch {
	case len(below) > 2 && below[0] == "namespaces" && below[1] != f.namespace:
		return path, method == http.MethodGet && slices.Contains(f.inventory, below[1]) && slices.Contains(inventoryResources, below[2])
	case len(below) > 2 && below[0] == "namespaces":
		// status and finalize are parts of the Namespace itself.
		return path, below[2] != "status" && below[2] != "finalize"
	case method == http.MethodPost:
		return path, path == "/apis/authentication.k8s.io/v1/selfsubjectreviews" || path == "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
	case method != http.MethodGet:
		return "", false
	case len(below) == 1:
		// A list of all namespaces becomes a list of this one. For a cluster-scoped kind that is an error.
		return root + "/namespaces/" + f.namespace + "/" + below[0], true
	default:
		isCRD := root == "/apis/apiextensions.k8s.io/v1" && len(below) == 2 && below[0] == "customresourcedefinitions"
		return path, isCRD || path == "/api/v1/namespaces/kube-system" || path == "/api/v1/namespaces/"+f.namespace
	}
}

// refuse answers as a server would, because an error from a transport is taken for a broken connection.
func (f *namespaceFilter) refuse(req *http.Request) *http.Response {
	if req.Body != nil {
		req.Body.Close()
	}
	body := fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Forbidden","code":403,"message":%q}`, confinedTo(f.namespace))
	return &http.Response{
		StatusCode: http.StatusForbidden, Request: req,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body)),
	}
}

func confinedTo(namespace string) string {
	return "on the hub, a Sweep reaches only its own namespace, " + namespace
}
