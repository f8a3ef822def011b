package builtin

import (
	"context"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func fluxUninstall() policies.Definition {
	return policies.Definition{
		Name:    "flux-uninstall",
		Summary: "Remove Flux, and leave the workloads that it applied",
		Parameters: []policies.Parameter{
			{Name: "namespace", Description: "the namespace of the installation", Type: policies.Name, Default: "flux-system"},
			{Name: "keepNamespace", Description: "leave the namespace, even if only Flux uses it", Type: policies.Bool, Default: "false"},
		},
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			typical := &flux{namespace: values["namespace"], kinds: fluxTypicalKinds, hasInstance: true, dropNamespace: !values.Bool("keepNamespace")}
			typical.resourceSets = []string{"apps"}
			return policies.Rules{
				Steps: typical.uninstall(),
				Resolve: func(ctx context.Context, env policies.Env) (policies.Resolution, error) {
					return resolveFlux(ctx, env, values["namespace"], values.Bool("keepNamespace"))
				},
				Reads: []policies.Read{{Resource: crds}, {Resource: "deployments"}, {Resource: fluxInstances.String()}, {Resource: fluxResourceSets.String()}},
				Remarks: []string{
					"Flux's kinds come from each member's CRDs, and a FluxInstance's inventory can add others: the steps show the usual ones.",
				},
			}, nil
		},
	}
}

var fluxTypicalKinds = []string{
	"buckets.source.toolkit.fluxcd.io", "gitrepositories.source.toolkit.fluxcd.io", "helmcharts.source.toolkit.fluxcd.io",
	"helmrepositories.source.toolkit.fluxcd.io", "ocirepositories.source.toolkit.fluxcd.io", "externalartifacts.source.toolkit.fluxcd.io",
	fluxKustomizations, fluxHelmReleases,
	"alerts.notification.toolkit.fluxcd.io", "providers.notification.toolkit.fluxcd.io", "receivers.notification.toolkit.fluxcd.io",
	"imagepolicies.image.toolkit.fluxcd.io", "imagerepositories.image.toolkit.fluxcd.io", "imageupdateautomations.image.toolkit.fluxcd.io",
	"artifactgenerators.source.extensions.fluxcd.io",
}

func resolveFlux(ctx context.Context, env policies.Env, namespace string, keepNamespace bool) (policies.Resolution, error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	f, err := findFlux(ctx, member, namespace)
	if err != nil {
		return policies.Resolution{}, err
	}
	if err := f.readInventory(ctx, member); err != nil {
		return policies.Resolution{}, err
	}
	if err := f.readResourceSets(ctx, member); err != nil {
		return policies.Resolution{}, err
	}
	resolution := policies.Resolution{Reason: "not-installed", Message: "Flux is not installed."}
	if len(f.resourceSets) > 0 {
		resolution.Notes = []string{prose.List(f.resourceSets) + " will stay, paused. Deleting a paused ResourceSet prunes nothing."}
	}
	if len(f.elsewhere) > 0 {
		others := prose.List(f.elsewhere)
		resolution.Reason, resolution.Message = "other-namespace", "Flux runs only in "+others+": set namespace to remove that installation."
		resolution.Notes = []string{"Flux also runs in " + others + ", so its CRDs and their objects stay."}
	}
	if !keepNamespace {
		stays, err := f.decideNamespace(ctx, member, member.Earliest(env.Now))
		if err != nil {
			return policies.Resolution{}, err
		}
		if stays != "" {
			resolution.Notes = append(resolution.Notes, "Namespace "+namespace+" stays: "+stays+".")
		}
	}
	resolution.Steps = f.uninstall()
	return validated(resolution)
}

// fluxKeepMarks leaves out the mark that stops a Kustomization from pruning: flux-operator puts it on every component.
func fluxKeepMarks() []step.KeepMark {
	return slices.DeleteFunc(step.DefaultKeepMarks(), func(mark step.KeepMark) bool {
		return strings.HasPrefix(mark.Key, "kustomize.toolkit.fluxcd.io/")
	})
}

// namespaceKeepMarks are those of the installation's namespace and its contents.
func (f *flux) namespaceKeepMarks() []step.KeepMark {
	if f.home != nil && f.home.Labels[fluxInstanceLabel] != "" {
		return fluxKeepMarks()
	}
	return step.DefaultKeepMarks()
}
