package builtin

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// kymaManagedBy is "kyma" on what Kyma's lifecycle manager installs.
const kymaManagedBy = "operator.kyma-project.io/managed-by"

var trialSystemNamespaces = []string{kubernetesNamespaces, "kyma-system", "kyma-integration", "istio-system", "compass-system"}

func trialDecommission() policies.Definition {
	return policies.Definition{
		Name:    "trial-decommission",
		Summary: "Empty a trial cluster of its user's things, then mark its record on the hub",
		Parameters: append(dueParameters(),
			policies.Parameter{Name: "record", Default: "mark", OneOf: []string{"mark", "delete", "leave"},
				Description: "what to do with the member's inventory object once nothing remains"},
			policies.Parameter{Name: "retainedVolumes", Default: "keep", OneOf: []string{"keep", "delete"},
				Description: "what to do with a PersistentVolume whose reclaim policy is Retain; its disk always stays"},
			policies.Parameter{Name: "exceptNamespaces", Type: policies.List, Optional: true, Check: policies.CheckNamespaces,
				Description: "namespaces or patterns to leave, besides Kubernetes' and Kyma's own"},
			policies.Parameter{Name: "exceptResources", Type: policies.List, Optional: true, Check: checkExceptResources,
				Description: "resources, API groups or patterns to leave in the namespace default"},
		),
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			if values["record"] == "delete" && values["exceptNamespaces"]+values["exceptResources"] != "" {
				return policies.Rules{}, errors.New("record=delete can have the whole cluster deleted, " +
					"with all that exceptNamespaces and exceptResources ask to leave: use record=mark, or except nothing")
			}
			typical := newTrial(values)
			typical.flux = &flux{kinds: fluxTypicalKinds, hasInstance: true}
			typical.inDefault = []step.Target{{Resource: "deployments"}, {Resource: "configmaps"}}
			return policies.Rules{
				Eligible: eligibleWhenDue(values),
				Steps:    typical.steps(&step.Target{Resource: "secrets", Names: []string{"member-name"}}),
				Resolve: func(ctx context.Context, env policies.Env) (policies.Resolution, error) {
					return newTrial(values).resolve(ctx, env)
				},
				Reads: []policies.Read{{Resource: "*"}},
				Remarks: []string{
					"Flux's kinds, and what the namespace default holds, come from each member: it needs delete on all of those.",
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
	// inDefault has the resources of which the user has objects in the namespace default.
	inDefault []step.Target
	// retained has the disks that outlive their volumes.
	retained []step.Leftover
}

func newTrial(values policies.Values) *trial {
	return &trial{values: values, exempt: slices.Concat(trialSystemNamespaces, values.List("exceptNamespaces"))}
}

func (t *trial) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	var everything, own []*kube.List
	var reads errgroup.Group
	reads.Go(func() (err error) {
		t.flux, err = findFlux(ctx, member, "")
		return err
	})
	reads.Go(func() (err error) {
		if t.except, err = resolveExceptions(ctx, member, t.values.List("exceptResources")); err == nil {
			everything, err = listEverything(ctx, member, false, t.except)
		}
		return err
	})
	reads.Go(func() (err error) {
		own, err = listEach(ctx, member, kube.Query{Resource: kube.Namespaces}, kube.Query{Resource: resourceOf(trialVolumes), Body: true})
		return err
	})
	if err := reads.Wait(); err != nil {
		return policies.Resolution{}, err
	}
	marked := t.sortNamespaces(own[0].Items, member.Earliest(env.Now))
	if !step.MatchAny(t.exempt, metav1.NamespaceDefault) {
		t.inDefault = trialDefaultContents(everything)
	}
	if err := t.findRetained(own[1].Items, marked); err != nil {
		return policies.Resolution{}, err
	}
	return validated(policies.Resolution{Steps: t.steps(env.Member.Record)})
}

// sortNamespaces adds to the exempt ones, and returns those of the user's that have a keep mark now.
func (t *trial) sortNamespaces(namespaces []*kube.Object, now time.Time) (marked []string) {
	for _, namespace := range namespaces {
		switch {
		case slices.Contains(t.exempt, namespace.Name):
		case namespace.Labels[kymaManagedBy] == "kyma", step.MatchAny(t.exempt, namespace.Name):
			t.exempt = append(t.exempt, namespace.Name)
		case step.KeptBy(namespace, trialKeepMarks(namespace.Labels[partOfLabel] == "flux"), now) != "":
			marked = append(marked, namespace.Name)
		}
	}
	return marked
}

func (t *trial) findRetained(volumes []*kube.Object, marked []string) error {
	for _, o := range volumes {
		volume, err := kube.Decode[corev1.PersistentVolume](o)
		if err != nil {
			return err
		}
		spec := &volume.Spec
		switch claim := spec.ClaimRef; {
		case claim == nil, slices.Contains(t.exempt, claim.Namespace), slices.Contains(marked, claim.Namespace):
			continue
		case step.MatchAny(t.exempt, claim.Namespace): // The namespace is gone, and the step for volumes knows no patterns.
			t.exempt = append(t.exempt, claim.Namespace)
			continue
		case spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
			continue
		}
		reason := "its reclaim policy keeps its disk"
		if spec.CSI != nil {
			reason += ", " + spec.CSI.VolumeHandle + " of " + spec.CSI.Driver
		}
		t.retained = append(t.retained, step.Leftover{Kind: "PersistentVolume", Name: o.Name, Reason: reason})
	}
	return nil
}

// trialKeepMarks leaves out, for Flux's own namespace, the marks with which Flux protects itself from itself.
func trialKeepMarks(ofFlux bool) []step.KeepMark {
	return slices.DeleteFunc(step.DefaultKeepMarks(), func(mark step.KeepMark) bool {
		return ofFlux && strings.Contains(mark.Key, "fluxcd.")
	})
}
