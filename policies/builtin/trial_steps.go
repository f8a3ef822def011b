package builtin

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	trialDoneLabel = "fleetsweep.io/decommissioned"
	// trialWait leaves a cloud time to take down a load balancer or a disk.
	trialWait = 10 * time.Minute
)

var (
	trialVolumes = step.Target{Resource: "persistentvolumes"}

	// trialDefaultFixtures are put into the namespace default by Kubernetes and Istio.
	trialDefaultFixtures = map[string][]string{
		"services":                        {"kubernetes"},
		"endpointslices.discovery.k8s.io": {"kubernetes"},
		"serviceaccounts":                 {"default"},
		"configmaps":                      {"kube-root-ca.crt", "istio-ca-root-cert", "istio-ca-crl"},
		"endpoints":                       {"*"},
	}
)

func (t *trial) steps(record *step.Target) []step.Step {
	loadBalancers := step.Step{
		Name:   "load-balancers",
		Delete: []step.Target{{Resource: "services", Where: `object.spec.type == "LoadBalancer"`, ExceptNamespaces: t.exempt}},
		Unless: t.skipSpared(), Owns: []string{"endpointslices"}, Wait: step.NewDuration(trialWait),
	}
	named := append(btpSteps(t.spared()...), loadBalancers)
	for _, s := range named {
		for i := range s.Delete {
			if target := &s.Delete[i]; t.except.cover(step.ParseResource(target.Resource)) {
				target.ExceptNamespaces = slices.Concat(target.ExceptNamespaces, []string{metav1.NamespaceDefault})
			}
		}
	}
	return actingSteps(slices.Concat(
		t.flux.off(t.spared()), named, t.emptyDefault(),
		[]step.Step{t.namespaces(false), t.namespaces(true), t.volumes(), t.holdRecord(), t.record(record)},
	)...)
}

// spared selects the namespaces that somebody asked to leave. Guards look them up, so a mark counts whenever it was set.
func (t *trial) spared() []step.Target {
	spared := []step.Target{markedNamespaces}
	for _, ofFlux := range []bool{false, true} {
		spared = append(spared, where(t.usersNamespaces(ofFlux), step.WhereKept(trialKeepMarks(ofFlux))))
	}
	if excepted := t.values.List("exceptNamespaces"); len(excepted) > 0 {
		// The condition keeps the target valid where the pattern is a lone *.
		spared = append(spared, where(named("namespaces", "", excepted...), "true"))
	}
	return spared
}

// skipSpared does not report what it leaves: a marked namespace is reported as a whole.
func (t *trial) skipSpared() []step.Guard { return sparing(t.spared(), step.Skip, "") }

func (t *trial) usersNamespaces(ofFlux bool) step.Target {
	selector := partOfLabel + "!=flux"
	if ofFlux {
		selector = partOfLabel + "=flux"
	}
	return step.Target{Resource: "namespaces", Selector: selector + "," + kymaManagedBy + "!=kyma", ExceptNames: t.exempt}
}

// trialRemoval is a step that removes a user's things, but not from a namespace in which a BTP object is kept:
// the operator may need a Secret there to deprovision it.
func trialRemoval(name, namespaceField string) step.Step {
	s := step.Step{
		Name: name, Wait: step.NewDuration(trialWait),
		// A user's operators and webhooks go with their namespaces, and may leave anything waiting for them.
		Force: &step.Force{Finalizers: []string{"*"}, Webhooks: []string{"*"}},
	}
	for _, kept := range []step.Target{btpInstances, btpBindings} {
		s.Unless = append(s.Unless, step.Guard{
			Exists: kept, Match: "object.metadata." + namespaceField + " == other.metadata.namespace", Then: step.Keep,
			Advice: "take the keep mark off that to have its namespace emptied",
		})
	}
	return s
}

// trialDefaultContents returns the resources of which the namespace default has more than its fixtures.
func trialDefaultContents(everything []*kube.List) (targets []step.Target) {
	for _, list := range everything {
		target := targetOf(list.Query.Resource)
		target.ExceptNames = trialDefaultFixtures[target.Resource]
		if list.Query.Resource.Group != btpGroup && slices.ContainsFunc(list.Items, func(o *kube.Object) bool {
			return o.Namespace == metav1.NamespaceDefault && len(o.OwnerReferences) == 0 && !step.MatchAny(target.ExceptNames, o.Name)
		}) {
			targets = append(targets, target)
		}
	}
	slices.SortFunc(targets, func(a, b step.Target) int { return strings.Compare(a.Resource, b.Resource) })
	return targets
}

// emptyDefault does for the one namespace that cannot be deleted what deleting does for the others.
func (t *trial) emptyDefault() []step.Step {
	custom, workloads, rest := trialRemoval("default-custom-resources", "namespace"),
		trialRemoval("default-workloads", "namespace"), trialRemoval("default-rest", "namespace")
	for _, target := range t.inDefault {
		s := &rest
		switch resource := step.ParseResource(target.Resource); {
		case !step.IsBuiltIn(resource):
			s = &custom
		case resource.Group == "apps", resource.Group == "batch", target.Resource == "pods", target.Resource == "replicationcontrollers":
			s = &workloads
		}
		// What has an owner goes with it. Deleted first, it would be made again.
		s.Delete = append(s.Delete, within(metav1.NamespaceDefault, where(target, "!has(object.metadata.ownerReferences)")))
	}
	steps := []step.Step{custom, workloads, rest}
	for i := range steps {
		steps[i].Unless = append(t.skipSpared(), steps[i].Unless...)
	}
	return steps
}

func (t *trial) namespaces(ofFlux bool) step.Step {
	s := trialRemoval("namespaces", "name")
	if ofFlux {
		s.Name = "namespaces-of-flux"
	}
	s.Keep = trialKeepMarks(ofFlux)
	// As a target, default is only ever reported as kept, which is right if it has a keep mark.
	s.Delete = []step.Target{where(t.usersNamespaces(ofFlux), `object.metadata.name != "default" || `+step.WhereKept(s.Keep))}
	return s
}

// volumes sees to the volumes whose claims are gone. It never deletes one that its provisioner has to, since
// that can leak the disk.
func (t *trial) volumes() step.Step {
	const same = "object.metadata.uid == other.metadata.uid"
	spared := t.skipSpared()
	for i := range spared {
		spared[i].Match = "object.spec.claimRef.namespace == other.metadata.name"
	}
	s := step.Step{
		Name:   "volumes",
		Delete: []step.Target{where(trialVolumes, `has(object.spec.claimRef) && !(object.spec.claimRef.namespace in params.exempt.split(","))`)},
		Params: map[string]string{"exempt": strings.Join(t.exempt, ",")},
		Unless: slices.Concat(spared, []step.Guard{{
			Exists: every(step.Target{Resource: "persistentvolumeclaims"}), Then: step.Skip,
			Match: `object.spec.claimRef.namespace + "/" + object.spec.claimRef.name == other.metadata.namespace + "/" + other.metadata.name`,
		}, {
			Exists: where(trialVolumes, `object.spec.persistentVolumeReclaimPolicy == "Delete"`), Match: same,
			Advice: "its provisioner has yet to delete it and its disk: check that, then retry",
		}}),
		Owns: []string{},
	}
	if t.values["retainedVolumes"] == "delete" {
		s.Leaves = t.retained
		return s
	}
	s.Unless = append(s.Unless, step.Guard{
		Exists: every(trialVolumes), Match: same, Then: step.Keep,
		Advice: "its reclaim policy keeps its disk: change that to Delete, or use --set retainedVolumes=delete to drop the object alone",
	})
	return s
}

// holdRecord reports as kept every marked namespace, Kyma's too, where the record would take the cluster along.
func (t *trial) holdRecord() step.Step {
	s := step.Step{Name: "marked-namespaces"}
	if t.values["record"] == "delete" {
		// The guard always holds, so that nothing is deleted even as a mark runs out.
		s.Delete, s.Unless = []step.Target{markedNamespaces}, []step.Guard{{Exists: every(step.Target{Resource: "namespaces"}), Then: step.Keep}}
	}
	return s
}

func (t *trial) record(record *step.Target) step.Step {
	s := step.Step{Name: "record", On: step.Hub, IfNothingKept: true}
	switch {
	case record == nil:
	case t.values["record"] == "delete":
		s.Delete, s.Wait = []step.Target{*record}, step.NewDuration(btpWait)
	case t.values["record"] == "mark":
		// Other tools' marks ask for the record not to be deleted, which a label does not do.
		s.Mark, s.Labels, s.Keep = []step.Target{*record}, map[string]string{trialDoneLabel: "true"}, []step.KeepMark{}
	}
	return s
}
