package step

import "slices"

// NamespaceFinalizer is the entry in a namespace's spec that its controller removes once it is empty.
const NamespaceFinalizer = "kubernetes"

// guardedFinalizers protect storage, load balancers, CRD clean-up and garbage collection.
var guardedFinalizers = []string{
	NamespaceFinalizer, "orphan", "foregroundDeletion",
	"kubernetes.io/*", "*.kubernetes.io/*", "*.k8s.io", "*.k8s.io/*",
	"external-attacher/*", "external-provisioner*",
	"service.k8s.aws/*", "ingress.k8s.aws/*", "group.ingress.k8s.aws/*", "elbv2.k8s.aws/*",
	"*.eks.amazonaws.com/resources", "gateway.k8s.aws/*", "*.application-networking.k8s.aws*",
	"gke.networking.io/*", "networking.gke.io/*", "*.networking.gke.io*",
	"*loadbalancer*", "*load-balancer*", "*.ingress.k8s.alibaba/*", "ingress.k8s.alibaba/*", "service.k8s.alibaba/*", "*.alb.networking.azure.io*",
}

// Force lists what a step may override. None of it acts without --force, or before the wait is over.
// +kubebuilder:object:generate=true
type Force struct {
	// Finalizers are names, or patterns with *, that may be removed from a target or from the contents
	// of a target namespace. Those that guard storage, load balancers, CRD clean-up or garbage collection
	// need their exact name.
	Finalizers []string `json:"finalizers,omitempty"`
	// Webhooks are names or patterns of webhooks, or of their configurations, to bypass when they are dead.
	Webhooks []string `json:"webhooks,omitempty"`
	// First lists dependents to delete and free, in order, before the target itself.
	First []Dependent `json:"first,omitempty"`
}

// Dependent is a set of objects that keeps a step's target from going.
// +kubebuilder:object:generate=true
type Dependent struct {
	Target `json:",inline"`
	// Finalizers may be removed from these objects. The default is the step's.
	Finalizers []string `json:"finalizers,omitempty"`
	// Record names the fields, as JSONPath, that identify what they leave behind.
	Record map[string]string `json:"record,omitempty"`
}

// Covers reports whether the finalizer may be forced. A nil Force covers nothing.
func (f *Force) Covers(finalizer string) bool {
	return f != nil && CoversFinalizer(f.Finalizers, finalizer)
}

// CoversFinalizer reports whether a list of names and patterns covers a finalizer. A guarded one needs its exact name.
func CoversFinalizer(patterns []string, finalizer string) bool {
	return slices.Contains(patterns, finalizer) || MatchAny(patterns, finalizer) && !MatchAny(guardedFinalizers, finalizer)
}

// Bypasses reports whether a dead webhook of the given configuration may be bypassed.
func (f *Force) Bypasses(configuration, webhook string) bool {
	return f != nil && (MatchAny(f.Webhooks, configuration) || MatchAny(f.Webhooks, webhook))
}
