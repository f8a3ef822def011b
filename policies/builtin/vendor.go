package builtin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func vendorCleanup() policies.Definition {
	return policies.Definition{
		Name:    "vendor-cleanup",
		Summary: "Remove what a retired product left under its domain: custom resources, finalizers, webhooks, APIServices and CRDs",
		Parameters: []policies.Parameter{
			{Name: "domain", Type: policies.List, Check: checkDomains, Example: "example.com",
				Description: "the product's domains, such as acme.io; each covers its subdomains"},
			{Name: "exceptResources", Type: policies.List, Optional: true, Check: checkEach(checkExceptResource),
				Description: "resources, API groups or patterns to leave out, with their CRDs"},
		},
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			v := &vendor{domains: values.List("domain"), exceptResources: values.List("exceptResources")}
			return policies.Rules{
				Steps:   v.steps(v.typicalRemains()),
				Resolve: v.resolve,
				Reads:   []policies.Read{{Resource: "*", Delete: true, Release: true}},
				Remarks: []string{"The steps list what each member has under the domains. That may be of any kind, so its role covers all."},
			}, nil
		},
	}
}

func checkDomains(list string) error {
	for _, domain := range policies.SplitList(list) {
		switch {
		case !step.IsDomain(domain):
			return fmt.Errorf("%.64q is not a domain: write it like acme.io, in lower case and with no *", domain)
		case step.InDomain(domain, "k8s.io"), step.InDomain(domain, "kubernetes.io"), domain == "x-k8s.io":
			return fmt.Errorf("%s belongs to Kubernetes itself: give the product's own domain, such as acme.io", domain)
		case step.InDomain(domain, "fleetsweep.io"):
			return fmt.Errorf("%s holds fleetsweep's own records: uninstall its chart instead", domain)
		}
	}
	return nil
}

// vendor is vendor-cleanup with its parameters.
type vendor struct{ domains, exceptResources []string }

// vendorRemains is what one member has under the domains.
type vendorRemains struct {
	// crds are names of CRDs, and so of their resources.
	crds        []string
	apiServices []string
	// abandoned are the webhook configurations whose Services are gone, and webhooks the others.
	abandoned, webhooks []step.Target
	// held are other people's objects that have one of the finalizers.
	held []step.Target
	// bareFinalizers have no slash. A pattern for them would also match other.io/cleanup.acme.io.
	bareFinalizers []string
	notes          []string
}

func (v *vendor) typicalRemains() *vendorRemains {
	domain := v.domains[0]
	return &vendorRemains{
		crds: []string{"*." + domain}, apiServices: []string{"*." + domain},
		webhooks: []step.Target{named(validatingWebhooks, "", "*."+domain), named(mutatingWebhooks, "", "*."+domain)},
		held:     []step.Target{every(step.Target{Resource: "configmaps"})},
	}
}

func (v *vendor) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	remains, err := v.find(ctx, member)
	if err != nil {
		return policies.Resolution{}, err
	}
	return validated(policies.Resolution{Steps: v.steps(remains), Notes: remains.notes})
}

// owns reports whether a name is under one of the domains.
func (v *vendor) owns(name string) bool {
	return slices.ContainsFunc(v.domains, func(domain string) bool { return step.InDomain(name, domain) })
}

// ownsFinalizer leaves out those that guard storage or load balancers, whatever their domain.
func (v *vendor) ownsFinalizer(finalizer string) bool {
	domain, _, _ := strings.Cut(finalizer, "/")
	return v.owns(domain) && step.CoversFinalizer([]string{"*"}, finalizer)
}

// patterns returns each domain and its subdomains, with a suffix.
func (v *vendor) patterns(suffix string) (patterns []string) {
	for _, domain := range v.domains {
		patterns = append(patterns, domain+suffix, "*."+domain+suffix)
	}
	return patterns
}

// steps leaves a webhook that may be alive in place until the objects are gone, so that it can still refuse.
func (v *vendor) steps(r *vendorRemains) []step.Step {
	finalizers := slices.Concat(v.patterns("/*"), r.bareFinalizers)
	force := &step.Force{Finalizers: finalizers, Webhooks: v.patterns("")}
	instances := step.Step{Name: "custom-resources", Force: force}
	definitions := step.Step{Name: "crds", Delete: anyNamed(crds, r.crds), Force: force, Params: map[string]string{}}
	for i, name := range r.crds {
		key, all := "crd"+strconv.Itoa(i), every(step.Target{Resource: name})
		instances.Delete, definitions.Params[key] = append(instances.Delete, all), name
		definitions.Unless = append(definitions.Unless, step.Guard{
			Exists: all, Match: "object.metadata.name == params." + key, Then: step.Keep, Optional: true,
			Advice: "that object would go with its CRD",
		})
	}
	steps := []step.Step{
		{Name: "abandoned-webhooks", Delete: r.abandoned, Force: force, Owns: []string{}},
		instances,
		// Other tools' keep marks are against deletion, and these objects stay.
		{Name: "finalizers", Release: r.held, Finalizers: finalizers, Force: &step.Force{Webhooks: force.Webhooks}, Keep: []step.KeepMark{}},
		{Name: "webhooks", Delete: r.webhooks, Force: force, Owns: []string{}},
		{Name: "api-services", Delete: anyNamed(apiServices, r.apiServices), Force: force, Owns: []string{}},
		definitions,
	}
	return slices.DeleteFunc(steps, func(s step.Step) bool { return len(s.Delete)+len(s.Release) == 0 })
}
