package step

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Target selects objects of one resource. Its filters intersect, and it needs at least one, or All.
// +kubebuilder:object:generate=true
type Target struct {
	// Resource is named as for kubectl: configmaps, pvc, Deployment or widgets.example.com. A pattern such as
	// *.example.com stands for every resource of that group and its subgroups.
	Resource string `json:"resource"`
	// Version, with Kind, is tried before discovery is asked, which saves a round trip.
	Version string `json:"version,omitempty"`
	// Kind goes with Version.
	Kind string `json:"kind,omitempty"`

	// Names are names, or patterns with *.
	Names []string `json:"names,omitempty"`
	// Namespaces are namespaces, or patterns with *.
	Namespaces []string `json:"namespaces,omitempty"`
	// Selector is a label selector.
	Selector string `json:"selector,omitempty"`
	// OlderThan is a minimum age. Resolving a policy turns it into CreatedBefore.
	OlderThan *Duration `json:"olderThan,omitempty"`
	// CreatedBefore is the latest creation time.
	CreatedBefore *metav1.Time `json:"createdBefore,omitempty"`
	// NewerThan is a maximum age. Resolving a policy turns it into CreatedAfter.
	NewerThan *Duration `json:"newerThan,omitempty"`
	// CreatedAfter is the earliest creation time.
	CreatedAfter *metav1.Time `json:"createdAfter,omitempty"`
	// Where is a CEL condition on `object`.
	Where string `json:"where,omitempty"`
	// Objects lists exact objects.
	Objects []ObjectRef `json:"objects,omitempty"`
	// All takes every object of the resource.
	All bool `json:"all,omitempty"`

	// ExceptNames takes names or patterns out of the selection.
	ExceptNames []string `json:"exceptNames,omitempty"`
	// ExceptNamespaces takes namespaces or patterns out of the selection.
	ExceptNamespaces []string `json:"exceptNamespaces,omitempty"`
}

// ObjectRef names one object.
// +kubebuilder:object:generate=true
type ObjectRef struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// UID rules out another object of the same name.
	UID types.UID `json:"uid,omitempty"`
	// While selects the object only as long as these labels or annotations hold. An empty value means unset.
	While map[string]string `json:"while,omitempty"`
	// Keep reports the object as kept, for this reason, and leaves it alone.
	Keep string `json:"keep,omitempty"`
}

// Selects reports whether o, which has the reference's name, meets its other conditions.
func (r *ObjectRef) Selects(o metav1.Object) bool {
	if r.UID != "" && r.UID != o.GetUID() {
		return false
	}
	for key, want := range r.While {
		label, annotation := o.GetLabels()[key], o.GetAnnotations()[key]
		if cmp.Or(label, annotation) != want || cmp.Or(annotation, label) != want {
			return false
		}
	}
	return true
}

// IsPattern reports whether s holds a wildcard.
func IsPattern(s string) bool { return strings.Contains(s, "*") }

// MatchAny reports whether s matches one of the patterns, in which * stands for any text.
func MatchAny(patterns []string, s string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, s) })
}

// match is not path.Match, whose * stops at the slash that most finalizers have.
func match(pattern, s string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return s == prefix
	}
	s, ok := strings.CutPrefix(s, prefix)
	for ok {
		var part string
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(s, part)
		}
		_, s, ok = strings.Cut(s, part)
	}
	return false
}
