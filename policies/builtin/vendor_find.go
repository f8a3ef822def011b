package builtin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// automanagedLabel is on the APIServices that the API server keeps for CRDs, and removes with them.
const automanagedLabel = "kube-aggregator.kubernetes.io/automanaged"

func (v *vendor) find(ctx context.Context, member *kube.Reader) (*vendorRemains, error) {
	except, err := resolveExceptions(ctx, member, v.exceptResources)
	if err != nil {
		return nil, err
	}
	scan, err := member.Scan(ctx, true)
	if err != nil {
		return nil, err
	}
	// The product's own APIs may well be dead.
	if err := requireListable(scan, except.withGroups(v.patterns(""))); err != nil {
		return nil, err
	}
	r := &vendorRemains{}
	for _, list := range scan.Lists {
		resource := list.Query.Resource
		if except.cover(resource.GroupResource()) {
			continue
		}
		v.findHeld(r, list)
		switch resource.GroupResource() {
		case kube.CRDs.GroupResource():
			r.crds = v.definers(list, except)
		case step.ParseResource(apiServices):
			r.apiServices = v.definers(list, except)
		case step.ParseResource(validatingWebhooks), step.ParseResource(mutatingWebhooks):
			if err := v.findWebhooks(ctx, r, member, list, scan); err != nil {
				return nil, err
			}
		}
	}
	for _, targets := range [][]step.Target{r.held, r.abandoned, r.webhooks} {
		slices.SortFunc(targets, func(a, b step.Target) int { return cmp.Compare(a.Resource, b.Resource) })
	}
	r.bareFinalizers = sets.List(sets.New(r.bareFinalizers...))
	return r, nil
}

// definers returns the names of the product's CRDs or APIServices. Both are a word and then the API group.
func (v *vendor) definers(list *kube.List, except exceptions) (names []string) {
	for _, o := range list.Items {
		defined := schema.ParseGroupResource(o.Name)
		servesExcepted := !o.Resource.Is(kube.CRDs) && slices.ContainsFunc(except.resources, func(s kube.Served) bool { return s.Group == defined.Group })
		if v.owns(defined.Group) && !except.cover(defined) && !servesExcepted && o.Labels[automanagedLabel] == "" {
			names = append(names, o.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (v *vendor) findHeld(r *vendorRemains, list *kube.List) {
	held := targetOf(list.Query.Resource)
	for _, o := range list.Items {
		owned := slices.DeleteFunc(slices.Clone(o.Finalizers), func(f string) bool { return !v.ownsFinalizer(f) })
		if len(owned) > 0 && !v.owns(list.Query.Resource.Group) {
			held.Objects = append(held.Objects, step.ObjectRef{Namespace: o.Namespace, Name: o.Name})
		}
		r.bareFinalizers = append(r.bareFinalizers, slices.DeleteFunc(owned, func(f string) bool { return strings.Contains(f, "/") })...)
	}
	if len(held.Objects) > 0 {
		slices.SortFunc(held.Objects, compareRefs)
		r.held = append(r.held, held)
	}
}

// findWebhooks goes by the names of the webhooks. Their rules prove nothing: a policy engine may check anybody's kinds.
func (v *vendor) findWebhooks(ctx context.Context, r *vendorRemains, member *kube.Reader, list *kube.List, scan *kube.Scan) (err error) {
	if len(list.Items) == 0 {
		return nil
	}
	if list, err = member.List(ctx, kube.Query{Resource: list.Query.Resource, Body: true}); err != nil {
		return err
	}
	services := step.ParseResource("services")
	seesServices := !slices.ContainsFunc(scan.ListErrors, func(failed kube.ListError) bool { return failed.Resource == services })
	isOthers := func(hook admissionv1.ValidatingWebhook) bool { return !v.owns(hook.Name) }
	mayAnswer := func(hook admissionv1.ValidatingWebhook) bool {
		ref := hook.ClientConfig.Service
		return ref == nil || !seesServices || slices.ContainsFunc(scan.Contents[ref.Namespace], func(o *kube.Object) bool {
			return o.Name == ref.Name && o.Resource.GroupResource() == services
		})
	}
	var abandoned, others []string
	for _, o := range list.Items {
		// A mutating configuration has the same fields, as far as they are read here.
		configuration, err := kube.Decode[admissionv1.ValidatingWebhookConfiguration](o)
		if err != nil {
			return err
		}
		own := slices.DeleteFunc(slices.Clone(configuration.Webhooks), isOthers)
		switch {
		case len(own) == 0 && (len(configuration.Webhooks) > 0 || !v.owns(o.Name)):
		case len(own) < len(configuration.Webhooks):
			r.notes = append(r.notes, identityOf(o).String()+" stays, since it has other webhooks too: take "+own[0].Name+" out of it by hand")
		case slices.ContainsFunc(own, mayAnswer):
			others = append(others, o.Name)
		default:
			abandoned = append(abandoned, o.Name)
		}
	}
	r.abandoned = append(r.abandoned, anyNamed(list.Query.Resource.Name, abandoned)...)
	r.webhooks = append(r.webhooks, anyNamed(list.Query.Resource.Name, others)...)
	return nil
}
