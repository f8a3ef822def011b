package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

// mayMisspellOneOfSeveral reports whether the words type several resources, of which only the members can know one.
// As with kubectl, a typing error in that one must keep the others from being deleted.
func (w *objectWords) mayMisspellOneOfSeveral() bool {
	typed := sets.New(w.resources...)
	for _, o := range w.named {
		typed.Insert(o.resource)
	}
	return typed.Len() > 1 && slices.ContainsFunc(typed.UnsortedList(), func(resource string) bool {
		return names.ScopeOf(resource) == names.UnknownScope
	})
}

// checkFound looks for typing errors that only the members can show. A resource that none of them serves is an error.
// A name that none of them has is a warning, since an earlier run may have deleted the object.
func (w *objectWords) checkFound(whole *report.Packed) error {
	r := whole.Outline
	if err := checkServed(r); err != nil || r.Summary.Unfinished() > 0 {
		return err
	}

	missing := sets.New[string]()
	for _, o := range w.named {
		missing.Insert(o.name)
	}
	for i := 0; i < len(r.Clusters) && len(missing) > 0; i++ {
		for _, o := range whole.Member(&r.Clusters[i]).Objects {
			missing.Delete(o.Name)
		}
	}
	if len(missing) > 0 {
		zerolog.Ctx(w.line.cmd.Context()).Warn().Strs("names", sets.List(missing)).
			Msg("No member has a matching object with these names. If one should, check the names and the namespace.")
	}
	return nil
}

func checkServed(r *report.Report) error {
	var errs []error
	for _, resource := range r.UnservedResources() {
		advice := "check the spelling, or add --ignore-not-found after -- if the resource may be gone"
		if near := similar(names.Parse(resource).Word, names.BuiltInPlurals()); len(near) > 0 {
			advice = "did you mean " + strings.Join(near, " or ") + "?"
		}
		errs = append(errs, fmt.Errorf("no member serves the resource %q: %s", resource, advice))
	}
	return errors.Join(errs...)
}
