package builtin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
)

// retiredKinds were part of Kubernetes, and are still found in old manifests.
var retiredKinds = []string{"PodSecurityPolicy", "PodPreset"}

// refuseMisspeltKinds tells a kind that is not installed from a mistake, which would pass for an object that is gone.
// It is a mistake if Kubernetes' own API lacks it, or if a similar kind has an object of that name that is not listed.
func (on *manifestOnMember) refuseMisspeltKinds(ctx context.Context, member *kube.Reader, catalog *kube.Catalog) error {
	refuse := func(id identity, why string) error {
		return &policies.Refusal{Reason: "unknown-kind", Message: fmt.Sprintf(
			"The member does not serve the kind of %s, %s: correct its apiVersion and kind, or take it out of the manifest.", id, why)}
	}
	var similar []*uninstall.Object
	meant := map[*uninstall.Object]identity{}
	for _, id := range on.absent {
		if !strings.Contains(id.Group, ".") && !slices.Contains(retiredKinds, id.Kind) {
			return refuse(id, "and no CRD can have its group")
		}
		for _, served := range catalog.Resources {
			if served.Deletable && (served.Group == id.Group || strings.EqualFold(served.Kind, id.Kind)) {
				if o := locateIn(served, id, on.namespace); !on.listed[keyOf(o)] {
					similar, meant[o] = append(similar, o), id
				}
			}
		}
	}
	if err := uninstall.Find(ctx, member, similar, nil); err != nil {
		return err
	}
	for _, o := range similar {
		if o.Live != nil && len(o.Live.OwnerReferences) == 0 {
			return refuse(meant[o], "but has an object of that name among its "+o.Resource.String())
		}
	}
	return nil
}
