package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
)

var (
	subjectReviews = Resource{Group: authenticationv1.GroupName, Version: "v1", Name: "selfsubjectreviews", Kind: "SelfSubjectReview"}
	accessReviews  = Resource{Group: authorizationv1.GroupName, Version: "v1", Name: "selfsubjectaccessreviews", Kind: "SelfSubjectAccessReview"}
)

// User is who the server takes this connection to be.
type User = authenticationv1.UserInfo

func getSystemNamespace(into *Object) *request {
	return &request{
		verb: "get", method: http.MethodGet, resource: &Namespaces, name: metav1.NamespaceSystem,
		accept: acceptMeta, read: decodeInto(into),
	}
}

// Identify reads the kube-system namespace, whose UID is the cluster's ID. From then on, the connection
// takes no new credentials that lead to another cluster.
func (r *Reader) Identify(ctx context.Context) (*Object, error) {
	system := &Object{Resource: &Namespaces}
	if err := r.cluster.do(ctx, getSystemNamespace(system)); err != nil {
		return nil, err
	}
	if system.UID == "" {
		return nil, fmt.Errorf("get namespace kube-system: %w", errNotKubernetes)
	}
	r.cluster.id.CompareAndSwap(nil, &system.UID)
	return system, nil
}

// ServerVersion returns the release of the API server.
func (r *Reader) ServerVersion(ctx context.Context) (string, error) {
	var info version.Info
	err := r.cluster.do(ctx, &request{verb: "get", method: http.MethodGet, path: "/version", accept: acceptJSON, read: decodeInto(&info)})
	return info.GitVersion, err
}

// User asks the server who is calling. It stores nothing on the server.
func (r *Reader) User(ctx context.Context) (*User, error) {
	s := r.cluster.session.Load()
	if user := s.user.Load(); user != nil {
		return user, nil
	}
	var answer authenticationv1.SelfSubjectReview
	if err := review(ctx, r, &subjectReviews, &answer); err != nil {
		return nil, err
	}
	s.user.Store(&answer.Status.UserInfo)
	return &answer.Status.UserInfo, nil
}

// Access is a request that RBAC may allow. An empty Namespace or Name stands for all.
type Access struct {
	Verb            string
	Resource        Resource
	Namespace, Name string
}

// Allowed asks the server whether the caller has the access. It stores nothing on the server.
func (r *Reader) Allowed(ctx context.Context, access Access) (bool, error) {
	if r.rulesIn(ctx, "").grant(access) {
		return true, nil
	}
	answer := authorizationv1.SelfSubjectAccessReview{}
	answer.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: access.Verb, Group: access.Resource.Group, Resource: access.Resource.Name, Namespace: access.Namespace, Name: access.Name,
	}
	err := review(ctx, r, &accessReviews, &answer)
	return answer.Status.Allowed, err
}

func review[T any](ctx context.Context, r *Reader, resource *Resource, question *T) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	return r.cluster.do(ctx, &request{
		verb: "create", method: http.MethodPost, resource: resource,
		accept: acceptJSON, contentType: acceptJSON, body: body, read: decodeInto(question),
	})
}
