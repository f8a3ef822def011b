package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Why a cluster cannot be used.
var (
	ErrNoCredentials     = errors.New("no credentials")
	ErrBadCredentials    = errors.New("invalid credentials")
	ErrUnsafeCredentials = errors.New("unsafe credentials")
	ErrNoAnswer          = errors.New("no answer")
	ErrOtherCluster      = errors.New("the new credentials lead to another cluster")

	errNotKubernetes = errors.New("the answer is not that of a Kubernetes API server")
)

// What a read can establish instead of an object.
var (
	// ErrNotFound says that an object does not exist.
	ErrNotFound = errors.New("not found")
	// ErrAbsent says that neither discovery nor a CRD has a resource. It is also an ErrNotFound.
	ErrAbsent = fmt.Errorf("resource %w", ErrNotFound)
)

// Error is a request that failed.
type Error struct {
	// Verb is as RBAC has it.
	Verb string
	// Resource is nil for a request to Path.
	Resource  *Resource
	Path      string
	Namespace string
	// Cluster is the Name in the connection's options. It is empty for a member.
	Cluster string
	// MaybeApplied says that an attempt got no clear answer, so a write may have happened all the same.
	MaybeApplied bool
	Err          error
}

// Request names what was asked, as "list secrets in namespace a on the hub".
func (e *Error) Request() string {
	request := e.Verb + " " + e.Path
	if e.Resource != nil {
		request = e.Verb + " " + e.Resource.String()
	}
	if e.Resource != nil && e.Namespace != "" {
		request += " in namespace " + e.Namespace
	}
	if e.Cluster != "" {
		request += " on " + e.Cluster
	}
	return request
}

func (e *Error) Error() string { return e.Request() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// MaybeApplied reports whether a write that failed may have happened all the same.
func MaybeApplied(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.MaybeApplied
}

func mayHaveApplied(err error) bool {
	code := statusCode(err)
	return !isAdmission(err) && !errors.Is(err, ErrBadCredentials) && (code == 0 || code >= http.StatusInternalServerError)
}

// APIServiceError says that an aggregated API does not answer, so its objects are unknown.
type APIServiceError struct{ GroupVersion schema.GroupVersion }

// Name returns the name of the APIService.
func (e *APIServiceError) Name() string { return e.GroupVersion.Version + "." + e.GroupVersion.Group }
func (e *APIServiceError) Error() string {
	return "APIService " + e.Name() + " is unavailable"
}

// ConversionError says that a custom resource cannot be read without its CRD's conversion webhook.
type ConversionError struct {
	Resource string
	Err      error
}

func (e *ConversionError) Error() string {
	return "the conversion webhook of CRD " + e.Resource + " does not work"
}
func (e *ConversionError) Unwrap() error { return e.Err }

// Admission is a write that admission control did not let through, or that an authorizer denies whatever RBAC grants.
type Admission struct {
	// Webhook is the name of the webhook, or of the ValidatingAdmissionPolicy, or "authorizer".
	Webhook string
	// Denied tells a refusal from a call that failed.
	Denied bool
	Detail string
}

// The server names the webhook nowhere but in its message.
var (
	deniedByWebhook = regexp.MustCompile(`(?s)^admission webhook "([^"]+)" denied the request:? ?(.*)`)
	deniedByPolicy  = regexp.MustCompile(`(?s)ValidatingAdmissionPolicy '([^']+)'.*? denied request: (.*)`)
	failedWebhook   = regexp.MustCompile(`(?s)^Internal error occurred: failed calling webhook "([^"]+)": (.*)`)

	// notAuthorized ends with the reasons that the authorizers gave, if they gave any.
	notAuthorized = regexp.MustCompile(`(?s)User ".*?" cannot \S+ (?:path "[^"]*"|resource "[^"]*" in API group "[^"]*" (?:in the namespace "[^"]*"|at the cluster scope))(?:: (.+))?$`)
	// lacksGrant matches the reasons of RBAC, and of the clouds' own roles.
	lacksGrant = regexp.MustCompile(`^$|^RBAC: |requires one of \[|role assignment`)
)

// AsAdmission reports whether admission control refused a write.
func AsAdmission(err error) (Admission, bool) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		for _, pattern := range []*regexp.Regexp{deniedByWebhook, deniedByPolicy, failedWebhook} {
			if parts := pattern.FindStringSubmatch(status.ErrStatus.Message); parts != nil {
				return Admission{Webhook: parts[1], Denied: pattern != failedWebhook, Detail: parts[2]}, true
			}
		}
	}
	if reason, refused := authorizerReason(err); refused && isWrite(err) && !lacksGrant.MatchString(reason) {
		return Admission{Webhook: "authorizer", Denied: true, Detail: reason}, true
	}
	return Admission{}, false
}

func isAdmission(err error) bool {
	_, ok := AsAdmission(err)
	return ok
}

// suggestsConversion reports whether err is one of those that a dead conversion webhook causes.
func suggestsConversion(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && (strings.Contains(status.ErrStatus.Message, "conversion webhook") ||
		strings.Contains(status.ErrStatus.Message, "storage is (re)initializing"))
}

// IsTimeout reports whether the server stayed silent.
func IsTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return errors.Is(err, ErrNoAnswer) || ok && netErr.Timeout()
}

// IsUntrusted reports whether the server's certificate failed verification.
func IsUntrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// IsConnectionFailure reports whether a request failed without any answer from an API server.
func IsConnectionFailure(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok && statusCode(err) == 0
}

func statusCode(err error) int32 {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus.Code
	}
	return 0
}

// isObjectNotFound tells the 404 for one object from the 404 for a path that is not served.
func isObjectNotFound(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != ""
}

// IsDenied reports whether a request lacks a permission that can be granted. Admission plugins answer 403 too, and so
// do authorizers that protect parts of a cluster from everyone.
func IsDenied(err error) bool {
	if reason, refused := authorizerReason(err); refused {
		return lacksGrant.MatchString(reason)
	}
	return apierrors.IsForbidden(err) && !isAdmission(err) && !isWrite(err)
}

func authorizerReason(err error) (reason string, refused bool) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsForbidden(err) {
		if parts := notAuthorized.FindStringSubmatch(status.ErrStatus.Message); parts != nil {
			return parts[1], true
		}
	}
	return "", false
}

func isWrite(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Verb != "get" && failure.Verb != "list" && failure.Verb != "watch"
}
