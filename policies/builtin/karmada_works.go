package builtin

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// karmadaWorkloads is what a Cluster's Works have put on the member, by what becomes of it.
type karmadaWorkloads struct {
	deleted, preserved []identity
	// preservingWorks are the names of the Works that ask for their objects to stay.
	preservingWorks []string
}

// readKarmadaWorkloads leaves out the Works that the Cluster owns, which carry Karmada's own access.
func readKarmadaWorkloads(works []*kube.Object, preserveAll bool) (w karmadaWorkloads, _ error) {
	for _, o := range works {
		work, err := kube.Decode[struct {
			Spec struct {
				Preserve bool `json:"preserveResourcesOnDeletion"`
				Workload struct {
					Manifests []metav1.PartialObjectMetadata `json:"manifests"`
				} `json:"workload"`
			} `json:"spec"`
		}](o)
		if err != nil {
			return w, err
		}
		if slices.ContainsFunc(o.OwnerReferences, isKarmadaCluster) {
			continue
		}
		into := &w.deleted
		if work.Spec.Preserve || preserveAll {
			into, w.preservingWorks = &w.preserved, append(w.preservingWorks, o.Name)
		}
		for _, m := range work.Spec.Workload.Manifests {
			*into = append(*into, identity{Group: m.GroupVersionKind().Group, Kind: m.Kind, Namespace: m.Namespace, Name: m.Name})
		}
	}
	return w, nil
}

func isKarmadaCluster(owner metav1.OwnerReference) bool {
	return owner.Kind == karmadaClusters.Kind && strings.HasPrefix(owner.APIVersion, karmadaClusters.Group+"/")
}

func (w karmadaWorkloads) deletedNamespaces() (names []string) {
	for _, id := range w.deleted {
		if id.Group == "" && id.Kind == kube.Namespaces.Kind {
			names = append(names, id.Name)
		}
	}
	return names
}

// checkPreserved refuses to lose a preserved object with its namespace, whose Work never preserves.
func (w karmadaWorkloads) checkPreserved() error {
	var lost []string
	namespaces := w.deletedNamespaces()
	for _, id := range w.preserved {
		if slices.Contains(namespaces, id.Namespace) {
			lost = append(lost, id.String())
		}
	}
	if lost == nil {
		return nil
	}
	return &policies.Refusal{Reason: "preserved-in-namespace", Message: "Karmada is to preserve " + prose.List(lost) +
		", but would delete the namespace on the member: set workloads=keep, or stop preserving what may go."}
}

// targetsOf selects objects by their kinds, which the member resolves.
func targetsOf(ids []identity) (targets []step.Target) {
	index := map[string]int{}
	for _, id := range ids {
		resource := strings.ToLower(id.groupKind().String())
		if _, found := index[resource]; !found {
			index[resource], targets = len(targets), append(targets, step.Target{Resource: resource})
		}
		target := &targets[index[resource]]
		target.Objects = append(target.Objects, step.ObjectRef{Namespace: id.Namespace, Name: id.Name})
	}
	return targets
}

func leftoversOf(ids []identity, reason string) (leftovers []step.Leftover) {
	for _, id := range ids {
		leftovers = append(leftovers, id.leftover(reason))
	}
	return leftovers
}
