package builtin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func trialDecommission() policies.Definition {
	return policies.Definition{
		Name:     "trial-decommission",
		NoBackup: true,
		Summary:  "Empty a trial cluster of its user's things, then mark its record on the hub",
		Parameters: append(dueParameters(),
			policies.Parameter{Name: "record", Default: "mark", OneOf: []string{"mark", "delete", "leave"},
				Description: "what to do with the member's inventory object once nothing remains"},
			policies.Parameter{Name: "retainedVolumes", Default: "keep", OneOf: []string{"keep", "delete"},
				Description: "what to do with a PersistentVolume whose reclaim policy is Retain; its disk always stays"},
			policies.Parameter{Name: "exceptNamespaces", Type: policies.List, Optional: true, Check: policies.CheckNamespaces,
				Description: "namespaces or patterns to leave, besides those of Kubernetes and the platforms"},
			policies.Parameter{Name: "exceptResources", Type: policies.List, Optional: true, Check: checkEach(checkExceptResource),
				Description: "resources, API groups or patterns to leave in the namespace default"},
			gitOpsParameter,
		),
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			if values["record"] == "delete" && values["exceptNamespaces"]+values["exceptResources"] != "" {
				return policies.Rules{}, errors.New("record=delete can have the whole cluster deleted, " +
					"with all that exceptNamespaces and exceptResources ask to leave: use record=mark, or except nothing")
			}
			typical := newTrial(values)
			typical.flux = &flux{kinds: fluxTypicalKinds, hasInstance: true}
			typical.argo.namespaces = []string{"argocd"}
			typical.inDefault = []step.Target{{Resource: "deployments"}, {Resource: "configmaps"}}
			typical.extensions = trialExtensions{apiServices: []string{"v1.example.com"}, validating: []string{"example"}, mutating: []string{"example"}}
			return policies.Rules{
				Eligible: eligibleWhenDue(values),
				Steps:    typical.steps(&step.Target{Resource: "secrets", Names: []string{"member-name"}}),
				Resolve: func(ctx context.Context, env policies.Env) (policies.Resolution, error) {
					return newTrial(values).resolve(ctx, env)
				},
				Reads: []policies.Read{{Resource: "*", Delete: true}},
				Remarks: []string{
					"Each member adds its own kinds: Flux's, those in the namespace default, those that own a load balancer, " +
						"and the user's CRDs that have a conversion webhook. So it needs delete on every kind.",
					"The last step acts on the member's inventory object, which is a Secret only in some inventories.",
				},
			}, nil
		},
	}
}

// trial is what there is to do on one member.
type trial struct {
	values policies.Values
	// exempt are the namespaces, or patterns, that are not the user's.
	exempt []string
	// except has the resources that stay in the namespace default.
	except exceptions

	flux *flux
	argo argoCD
	// inDefault has the resources of which the user has objects in the namespace default.
	inDefault []step.Target
	// balancerOwners are the objects that own the user's LoadBalancer Services.
	balancerOwners exactTargets
	extensions     trialExtensions
	// credentials has, by namespace, the BTP instances that cannot be deprovisioned without that namespace.
	credentials map[string]step.Target
	// exemptVolumes are those of claims in the exempt namespaces.
	exemptVolumes []string
	// retained has the disks that outlive their volumes.
	retained []step.Leftover
	// usersMarks select what the user has marked with Flux's marks, which in Flux's namespace are otherwise passed over.
	usersMarks []step.Target
	// marks select what is marked to keep, where deleting the record would take that along.
	marks []step.Target
}

func newTrial(values policies.Values) *trial {
	return &trial{values: values, exempt: slices.Concat(platformNamespaces, values.List("exceptNamespaces"))}
}

func (t *trial) deletesRecord() bool { return t.values["record"] == "delete" }

func (t *trial) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	if err := t.survey(ctx, member, env.Now); err != nil {
		return policies.Resolution{}, err
	}
	return validated(policies.Resolution{Steps: t.steps(env.Member.Record)})
}

// trialKeepMarks leaves out, for Flux's own namespace, the marks with which Flux protects itself from itself.
func trialKeepMarks(ofFlux bool) []step.KeepMark {
	return slices.DeleteFunc(step.DefaultKeepMarks(), func(mark step.KeepMark) bool {
		return ofFlux && strings.Contains(mark.Key, "fluxcd.")
	})
}
