package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	fluxKustomizations = "kustomizations.kustomize.toolkit.fluxcd.io"
	fluxHelmReleases   = "helmreleases.helm.toolkit.fluxcd.io"
	fluxOperatorGroup  = "fluxcd.controlplane.io"

	partOfLabel = "app.kubernetes.io/part-of"
	// fluxComponent selects the parts of an installation.
	fluxComponent = partOfLabel + "=flux,app.kubernetes.io/name!=flux-operator"
	// fluxOperatorLabel is on flux-operator's Deployment, and on its Pods.
	fluxOperatorLabel = "app.kubernetes.io/name=flux-operator"
	// fluxInstanceLabel names the FluxInstance that applied an object.
	fluxInstanceLabel = fluxOperatorGroup + "/name"
	// These name the object that applied a workload.
	fluxKustomizedBy = "kustomize.toolkit.fluxcd.io/name"
	fluxReleasedBy   = "helm.toolkit.fluxcd.io/name"
)

var fluxInstances = kube.Resource{Group: fluxOperatorGroup, Version: "v1", Name: "fluxinstances", Kind: "FluxInstance"}

var fluxResourceSets = kube.Resource{Group: fluxOperatorGroup, Version: "v1", Name: "resourcesets", Kind: "ResourceSet"}

var fluxOperator = []step.Target{named("deployments", "", "flux-operator"), {Resource: "deployments", Selector: fluxOperatorLabel}}

// flux is what a member has of Flux.
type flux struct {
	// namespace is that of one installation, or empty for all.
	namespace string
	// kinds are the names of Flux's CRDs and, for all installations, of flux-operator's but for FluxInstance.
	kinds []string
	// controllers select the Pods of each of the installation's Deployments.
	controllers []step.Target
	// elsewhere are the namespaces of other installations.
	elsewhere []string

	hasInstance bool
	// resourceSets names the ResourceSets of flux-operator, which stays, where one installation is removed.
	resourceSets []string
	// inventory is what the FluxInstance applied, but for its namespace.
	inventory     exactTargets
	dropNamespace bool

	allCRDs []*kube.Object
	home    *kube.Object
}

func findFlux(ctx context.Context, member *kube.Reader, namespace string) (*flux, error) {
	f := &flux{namespace: namespace}
	var reads errgroup.Group
	reads.Go(func() error { return f.readKinds(ctx, member) })
	reads.Go(func() error { return f.readControllers(ctx, member) })
	if namespace != "" {
		reads.Go(func() (err error) {
			if f.home, err = member.Get(ctx, kube.Namespaces, "", namespace); errors.Is(err, kube.ErrNotFound) {
				return nil
			}
			return err
		})
	}
	return f, reads.Wait()
}

func (f *flux) readKinds(ctx context.Context, member *kube.Reader) error {
	list, err := member.List(ctx, kube.Query{Resource: kube.CRDs})
	if err != nil {
		return err
	}
	f.allCRDs = list.Items
	for _, crd := range list.Items {
		switch group := schema.ParseGroupResource(crd.Name).Group; {
		case crd.Name == fluxInstances.String():
			f.hasInstance = true
		case group == fluxOperatorGroup:
			if f.operatorToStop() != nil {
				f.kinds = append(f.kinds, crd.Name)
			}
		case crd.Labels[partOfLabel] == "flux", step.MatchAny([]string{"*.toolkit.fluxcd.io", "*.extensions.fluxcd.io"}, group):
			f.kinds = append(f.kinds, crd.Name)
		}
	}
	return nil
}

func (f *flux) readControllers(ctx context.Context, member *kube.Reader) error {
	list, err := member.List(ctx, kube.Query{Resource: resourceOf(step.Target{Resource: "deployments"}), Selector: fluxComponent, Body: true})
	if err != nil {
		return err
	}
	for _, o := range list.Items {
		if f.namespace != "" && o.Namespace != f.namespace {
			f.elsewhere = append(f.elsewhere, o.Namespace)
			continue
		}
		deployment, err := kube.Decode[appsv1.Deployment](o)
		if err != nil {
			return err
		}
		pods := step.Target{Resource: "pods", Selector: metav1.FormatLabelSelector(deployment.Spec.Selector)}
		f.controllers = append(f.controllers, within(o.Namespace, pods))
	}
	f.elsewhere = slices.Compact(f.elsewhere)
	return nil
}

type fluxInstance struct {
	Status struct {
		Inventory struct {
			Entries []struct {
				ID string `json:"id"`
			} `json:"entries"`
		} `json:"inventory"`
	} `json:"status"`
}

func (f *flux) readInventory(ctx context.Context, member *kube.Reader) error {
	if !f.hasInstance {
		return nil
	}
	instances, err := member.List(ctx, kube.Query{Resource: fluxInstances, Namespace: f.namespace, Body: true})
	if err != nil || len(instances.Items) == 0 {
		return err
	}
	for _, o := range instances.Items {
		instance, err := kube.Decode[fluxInstance](o)
		if err != nil {
			return err
		}
		owned := map[string]string{fluxInstanceLabel: o.Name, fluxOperatorGroup + "/namespace": o.Namespace}
		var ids []identity
		for _, entry := range instance.Status.Inventory.Entries {
			id, ok := parseFluxID(entry.ID)
			if !ok {
				return &policies.Refusal{Reason: "bad-inventory", Message: fmt.Sprintf(
					"The inventory of %s has the entry %q, which is not NAMESPACE_NAME_GROUP_KIND: correct its status.", identityOf(o), entry.ID)}
			}
			ids = append(ids, id)
		}
		kinds, err := resolveKinds(ctx, member, ids)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if served, found := kinds[id.groupKind()]; found && !served.Is(kube.Namespaces) {
				f.inventory.add(served.Resource, step.ObjectRef{Namespace: id.Namespace, Name: id.Name, While: owned})
			}
		}
	}
	return nil
}

// parseFluxID reads NAMESPACE_NAME_GROUP_KIND. Only a name can hold an underscore, and has two for a colon.
func parseFluxID(text string) (identity, bool) {
	parts := strings.Split(text, "_")
	last := len(parts) - 1
	if last < 3 {
		return identity{}, false
	}
	name := strings.ReplaceAll(strings.Join(parts[1:last-1], "_"), "__", ":")
	return identity{Namespace: parts[0], Name: name, Group: parts[last-1], Kind: parts[last]}, name != "" && parts[last] != ""
}

// decideNamespace works out whether the installation's namespace goes. If it exists and does not, it says why.
func (f *flux) decideNamespace(ctx context.Context, member *kube.Reader, now time.Time) (stays string, _ error) {
	switch {
	case f.home == nil:
		return "", nil
	case f.home.Labels[partOfLabel] != "flux":
		return "Flux did not make it", nil
	}
	// flux-operator marks every namespace that it makes, so this is the usual end and not a kept target.
	if mark := step.KeptBy(f.home, f.namespaceKeepMarks(), now); mark != "" {
		return "it is marked " + mark, nil
	}
	if keys, err := f.decryptionKeys(ctx, member); err != nil || len(keys) > 0 {
		return "it holds the decryption keys in " + prose.List(keys) + ", of which there may be no other copy", err
	}
	scan, err := member.ScanWith(ctx, kube.ScanOptions{Namespaces: []string{f.namespace}})
	if err != nil {
		return "", err
	}
	var tenants []string
	for _, list := range scan.Lists {
		for _, o := range list.Items {
			if o.Namespace == f.namespace && f.isTenant(o) {
				tenants = append(tenants, identityOf(o).String())
			}
		}
	}
	if len(tenants) > 0 {
		return "it holds " + prose.List(tenants), nil
	}
	f.dropNamespace = true
	return "", nil
}

// isTenant reports whether an object in Flux's namespace outlives the uninstall, and is more than Flux's own settings.
func (f *flux) isTenant(o *kube.Object) bool {
	switch {
	case slices.Contains(f.kinds, o.Resource.String()):
		return len(f.elsewhere) > 0
	case o.Resource.Is(fluxResourceSets):
		return true
	case o.Labels[partOfLabel] == "flux", len(o.OwnerReferences) > 0, o.Resource.Is(fluxInstances):
		return false
	}
	return o.Labels[fluxKustomizedBy]+o.Labels[fluxReleasedBy] != "" || o.Labels["owner"] == "helm" ||
		slices.Contains(fluxTenantResources, o.Resource.Name)
}

// decryptionKeys returns the Secrets in Flux's namespace that hold a private age or OpenPGP key, as Flux names those.
func (f *flux) decryptionKeys(ctx context.Context, member *kube.Reader) (found []string, _ error) {
	list, err := member.List(ctx, kube.Query{Resource: kube.Secrets, Namespace: f.namespace, Body: true})
	if err != nil {
		return nil, err
	}
	for _, o := range list.Items {
		secret, err := kube.Decode[corev1.Secret](o)
		if err != nil {
			return nil, err
		}
		for key := range secret.Data {
			if step.MatchAny([]string{"*.agekey", "*.asc"}, key) {
				found = append(found, identityOf(o).String())
				break
			}
		}
	}
	return found, nil
}

// readResourceSets finds the ResourceSets if the last installation goes, and there is something for them to put back.
func (f *flux) readResourceSets(ctx context.Context, member *kube.Reader) error {
	isCRD := func(o *kube.Object) bool { return o.Name == fluxResourceSets.String() }
	if len(f.elsewhere) > 0 || len(f.kinds)+len(f.controllers) == 0 || !slices.ContainsFunc(f.allCRDs, isCRD) {
		return nil
	}
	list, err := member.List(ctx, kube.Query{Resource: fluxResourceSets})
	if err != nil {
		return err
	}
	for _, o := range list.Items {
		f.resourceSets = append(f.resourceSets, identityOf(o).String())
	}
	return nil
}
