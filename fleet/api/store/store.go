// Package store keeps a Sweep's reports and orphans in the API server, where they can be read without the controller.
package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

// sweepKey is a label of every stored object. An OrphanRecord also has it as an annotation, with the exact name.
const sweepKey = "fleetsweep.io/sweep"

// NewScheme returns a scheme with fleetsweep's kinds and the core ones.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(v1.AddToScheme(scheme), corev1.AddToScheme(scheme))
}

func ofSweep(sweep client.ObjectKey) []client.ListOption {
	return []client.ListOption{client.InNamespace(sweep.Namespace), client.MatchingLabels{sweepKey: labelValue(sweep.Name)}}
}

func listMetadata(ctx context.Context, c client.Reader, kind string, sweep client.ObjectKey) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(v1.GroupVersion.WithKind(kind + "List"))
	err := c.List(ctx, list, ofSweep(sweep)...)
	return list.Items, err
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// labelValue returns the name if a label can hold it, and otherwise its start with a hash.
func labelValue(name string) string {
	if len(content.IsLabelValue(name)) == 0 {
		return name
	}
	start := fmt.Sprintf("%.40s", notAlphanumeric.ReplaceAllString(strings.ToLower(name), "-"))
	return strings.TrimLeft(start+"-"+hash(name), "-")
}

func hash(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:10])
}
