package uninstall

import (
	"regexp"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Claims returns the claims that the installation's StatefulSets have made, but for those of a set that the caller
// keeps. They have no owner, and outlive their set.
func (in *Installation) Claims() []*Object {
	return where(in.claims, func(claim *Object) bool { return claim.madeBy.Keep == "" && !claim.madeBy.Unlisted })
}

// findClaims knows a StatefulSet's claims by their names, TEMPLATE-SET-ORDINAL.
func (in *Installation) findClaims(all []*kube.Object) error {
	for _, set := range in.of(statefulSets) {
		templates, err := claimTemplates(set)
		if err != nil {
			return err
		}
		for _, template := range templates {
			name, err := regexp.Compile("^" + template + "-" + regexp.QuoteMeta(set.Name) + `-\d+$`)
			if err != nil {
				return err
			}
			for _, claim := range all {
				if claim.Namespace == set.Namespace && len(claim.OwnerReferences) == 0 && name.MatchString(claim.Name) {
					o := Found(claim)
					o.madeBy, in.claims = set, append(in.claims, o)
				}
			}
		}
	}
	return nil
}

// claimTemplates returns a regular expression for the name of each of a StatefulSet's claim templates.
func claimTemplates(set *Object) (templates []string, _ error) {
	if set.Live == nil {
		// With a hyphen in the template, the set db would take data-other-db-0, which belongs to the set other-db.
		return []string{"[^-]+"}, nil
	}
	body, err := kube.Decode[appsv1.StatefulSet](set.Live)
	for _, template := range body.Spec.VolumeClaimTemplates {
		templates = append(templates, regexp.QuoteMeta(template.Name))
	}
	return templates, err
}
