package builtin

import (
	"context"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// removalParameters are those that manifest-uninstall and helm-uninstall share.
var removalParameters = []policies.Parameter{
	{
		Name: "instances", Description: "whether other instances of its CRDs block, are deleted, or are kept with their CRDs",
		OneOf: []string{string(uninstall.BlockOnInstances), string(uninstall.DeleteInstances), string(uninstall.KeepInstances)}, Default: "block",
	},
	gitOpsParameter,
	{
		Name: "finalizers", Type: policies.List, Optional: true, Check: policies.CheckPatterns,
		Description: "what --force may remove; by default, the finalizers in the domains of its CRDs",
	},
	{
		Name: "webhooks", Type: policies.List, Optional: true, Check: policies.CheckPatterns,
		Description: "the dead webhooks that --force may bypass, besides its own",
	},
}

// removal holds the values of removalParameters.
type removal struct {
	uninstall.Options
	ignoreGitOps bool
}

func newRemoval(values policies.Values) removal {
	return removal{
		Instances: uninstall.Instances(values["instances"]), Finalizers: values.List("finalizers"), Webhooks: values.List("webhooks"),
		Hints: []step.Hint{
			{UnlessForceable: true, Advice: "repair its controller, or run again with --force and its name in --set finalizers=NAME,…"},
			{Cause: step.ForDeadWebhook, Advice: "bring it back, or run again with --force and its name in --set webhooks=NAME,…"},
			{Cause: step.ForCRDInstances, Advice: uninstall.InstancesAdvice},
			{Cause: step.ForBackend, Advice: "it is not part of this installation, so delete it or point it elsewhere, and retry"},
		},
		ignoreGitOps: values["gitops"] == "ignore",
	}
}

// plan works out the steps for an installation, and refuses one that Flux or Argo CD would put back.
func (r removal) plan(ctx context.Context, member *kube.Reader, catalog *kube.Catalog, in *uninstall.Installation, now time.Time) (uninstall.Plan, error) {
	plan, err := in.Plan(ctx, r.Options, now)
	if err != nil || r.ignoreGitOps {
		return plan, err
	}
	managers := gitOpsManagersOn(catalog)
	for i := range plan.Steps {
		guardAgainstGitOps(&plan.Steps[i], managers)
	}
	return plan, refuseGitOps(ctx, member, managers, plan.Going, now)
}
