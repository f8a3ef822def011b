package builtin

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// What Helm leaves behind, as the parameter include names it.
const (
	helmCRDs   = "crds"
	helmHooks  = "hooks"
	helmClaims = "claims"
)

func helmUninstall() policies.Definition {
	patterns := func(name, description string, check func(string) error) policies.Parameter {
		return policies.Parameter{Name: name, Description: description, Type: policies.List, Optional: true, Check: check}
	}
	return policies.Definition{
		Name:    "helm-uninstall",
		Summary: "Uninstall Helm releases, as each member's own record has them",
		Parameters: append([]policies.Parameter{
			{
				Name: "release", Description: "the releases, by name or pattern; it may be left out if chart is set",
				Type: policies.List, OrElse: "chart", Check: checkEach(checkReleaseName),
			},
			patterns("namespace", "their namespaces, by name or pattern; by default, the one that has the release", checkEach(step.CheckNamespace)),
			patterns("chart", "only releases of these charts: NAME or NAME-VERSION, or patterns", policies.CheckPatterns),
			{Name: "hooks", Description: "whether pre-delete and post-delete hooks run", OneOf: []string{"run", "skip"}, Default: "run"},
			{
				Name: "include", Description: "what Helm leaves, to delete too: any of crds, hooks and claims",
				Type: policies.List, Optional: true, Check: checkEach(checkHelmInclude),
			},
		}, removalParameters...),
		Build: buildHelm,
	}
}

// helm holds the parameters of helm-uninstall.
type helm struct {
	helmSelection
	removal  removal
	runHooks bool
	include  []string
}

func buildHelm(values policies.Values, _ string) (policies.Rules, error) {
	h := &helm{
		names: values.List("release"), namespaces: values.List("namespace"), charts: values.List("chart"),
		removal: newRemoval(values), runHooks: values["hooks"] == "run", include: values.List("include"),
	}
	h.removal.KeepClaims = true
	return policies.Rules{
		Steps:   helmOutline(),
		Resolve: h.resolve,
		Reads:   []policies.Read{{Resource: "*", Delete: true, Create: h.runHooks}},
		Remarks: []string{
			"The steps show a typical release. Each member's record says which objects go, and their finalizers and references give the order.",
			"A chart may have any kind, so the role covers all. Its rights to create, bind and escalate are for hooks: hooks=skip leaves them out.",
		},
	}, nil
}

func checkHelmInclude(item string) error {
	if !slices.Contains([]string{helmCRDs, helmHooks, helmClaims}, item) {
		return errors.New("write crds, hooks or claims")
	}
	return nil
}

func helmOutline() []step.Step {
	example := func(resource, name string) *uninstall.Object {
		return &uninstall.Object{Resource: kube.BuiltIn(resource), Namespace: "example", Name: name}
	}
	var objects []*uninstall.Object
	for _, resource := range []string{"deployments", "services", "serviceaccounts", "configmaps", "secrets"} {
		objects = append(objects, example(resource, "example"))
	}
	return append(uninstall.Outline(objects, uninstall.Options{}), helmRecordsStep([]*uninstall.Object{example("secrets", "sh.helm.release.v1.example.v1")}))
}

func helmRecordsStep(records []*uninstall.Object) step.Step {
	return step.Step{Name: "release-records", Delete: uninstall.Targets(records), Owns: []string{}}
}

func (h *helm) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	on := &helmOnMember{helm: h, member: member, byKey: map[identity]*uninstall.Object{}}
	var reads errgroup.Group
	reads.Go(func() (err error) {
		on.catalog, err = member.Discover(ctx)
		return err
	})
	reads.Go(func() (err error) {
		on.releases, err = h.find(ctx, member)
		return err
	})
	if err := reads.Wait(); err != nil {
		return policies.Resolution{}, err
	}
	on.now = member.Earliest(env.Now)
	resolution := policies.Resolution{Reason: "not-installed", Message: "No Helm release matches."}
	if len(on.releases) == 0 {
		return resolution, nil
	}
	if resolution.Steps, err = on.steps(ctx); err != nil {
		return policies.Resolution{}, err
	}
	resolution.Notes = on.notes
	return validated(resolution)
}
