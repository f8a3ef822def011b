package sandbox

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"k8s.io/client-go/tools/cache"
)

// Call is what a request asks of an API server.
type Call struct {
	// Verb is get, list, watch, create, update, patch, delete or deletecollection.
	Verb string
	// Resource is a plural. It is empty for discovery and other paths that are not resources.
	Group, Resource, Subresource string
	Namespace, Name              string
	// URI is the path with the query.
	URI string
}

// IsWrite reports whether the call is of a kind that changes a cluster. A dry run counts; a review, such as of the
// caller's own permissions, stores nothing and does not.
func (c Call) IsWrite() bool {
	if c.Group == "authorization.k8s.io" || c.Group == "authentication.k8s.io" {
		return false
	}
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, c.Verb)
}

// Is reports whether the call has this verb and resource ("widgets" or "widgets.example.com"). An empty one matches any.
func (c Call) Is(verb, resource string) bool {
	return (verb == "" || verb == c.Verb) && (resource == "" || resource == c.Resource || resource == c.Resource+"."+c.Group)
}

// Key returns "namespace/name", or the name of a cluster-scoped object.
func (c Call) Key() string { return cache.NewObjectName(c.Namespace, c.Name).String() }

// String reads "delete secrets default/token".
func (c Call) String() string {
	if c.Resource == "" {
		return c.Verb + " " + c.URI
	}
	return strings.TrimSpace(c.Verb + " " + strings.TrimSuffix(c.Resource+"/"+c.Subresource, "/") + " " + c.Key())
}

func parseCall(r *http.Request) Call {
	call := Call{Verb: strings.ToLower(r.Method), URI: r.URL.RequestURI()}
	path := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	switch {
	case path[0] == "api" && len(path) > 2:
		path = path[2:]
	case path[0] == "apis" && len(path) > 3:
		call.Group, path = path[1], path[3:]
	default:
		return call
	}
	if path[0] == "namespaces" && len(path) > 2 && path[2] != "status" && path[2] != "finalize" {
		call.Namespace, path = path[1], path[2:]
	}
	path = append(path, "", "")
	call.Resource, call.Name, call.Subresource = path[0], path[1], path[2]

	watching, _ := strconv.ParseBool(r.URL.Query().Get("watch"))
	switch {
	case r.Method == http.MethodPost:
		call.Verb = "create"
	case r.Method == http.MethodPut:
		call.Verb = "update"
	case r.Method == http.MethodDelete && call.Name == "":
		call.Verb = "deletecollection"
	case r.Method == http.MethodGet && watching:
		call.Verb = "watch"
	case r.Method == http.MethodGet && call.Name == "":
		call.Verb = "list"
	}
	return call
}
