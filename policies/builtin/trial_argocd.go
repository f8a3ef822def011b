package builtin

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	argoGroup = "argoproj.io"
	// argoControllers selects the workloads that apply objects, prune them, and put Argo CD's finalizers back.
	argoControllers = partOfLabel + "=argocd,app.kubernetes.io/component in (application-controller,applicationset-controller)"
	// argoIsControllerPod goes by the name, which is the only label that the Pods of every installation have.
	argoIsControllerPod = `object.metadata.labels["app.kubernetes.io/name"].matches("-application(set)?-controller$")`
	// argoSettings is the ConfigMap that shows an installation's namespace, even when its controllers are gone.
	argoSettings = "argocd-cm"
)

var (
	argoControllerSelector, _ = labels.Parse(argoControllers) // every step that has it is validated
	argoResources             = []string{argoApplications, "applicationsets." + argoGroup, "appprojects." + argoGroup}
)

// argoCD is what a member has of Argo CD.
type argoCD struct {
	// namespaces are those of the installations to stop. It is empty if any installation cannot be stopped.
	namespaces []string
	// running names the controllers that cannot be stopped.
	running []string
	// applications has the names by which objects refer to the member's Applications.
	applications sets.Set[string]
}

// findArgoCD finds the installations. One can be stopped if it is the user's, is not kept, and has no operator.
func (s *trialSurvey) findArgoCD() {
	namespaces := sets.New[string]()
	s.argo.applications = sets.New[string]()
	for _, list := range s.scan.Lists {
		resource := list.Query.Resource.String()
		for _, o := range list.Items {
			switch {
			case resource == argoApplications:
				s.argo.applications.Insert(o.Name, o.Namespace+"_"+o.Name)
			case resource == "configmaps" && o.Name == argoSettings && s.empties(o.Namespace):
				namespaces.Insert(o.Namespace)
			case resource != "statefulsets.apps" && resource != "deployments.apps", !argoControllerSelector.Matches(labels.Set(o.Labels)):
			case s.removes(o) && len(o.OwnerReferences) == 0:
				namespaces.Insert(o.Namespace)
			default:
				s.argo.running = append(s.argo.running, identityOf(o).String())
			}
		}
	}
	if s.argo.running == nil {
		s.argo.namespaces = sets.List(namespaces)
	}
}

// actsOn reports whether an Argo CD that the policy does not stop would put the object back, or prune when it goes.
func (a *argoCD) actsOn(o *kube.Object) bool {
	application, _, _ := strings.Cut(o.Annotations[argoTrackingKey], ":")
	application = cmp.Or(application, o.Labels[argoInstanceKey])
	if a.running == nil {
		return application != "" && !a.applications.Has(application) // It runs on another cluster.
	}
	return application != "" || a.applications.Has(o.Labels[instanceLabel]) || o.Resource.String() == argoApplications
}

// refuseGitOps blocks the member where something that the policy cannot stop would undo its work.
func (s *trialSurvey) refuseGitOps() error {
	var managed []string
	for _, list := range s.scan.Lists {
		for _, o := range list.Items {
			remoteFlux := len(s.flux.kinds) == 0 && o.Labels[fluxKustomizedBy]+o.Labels[fluxReleasedBy] != ""
			// Dependents, such as ReplicaSets, inherit the marks.
			if (remoteFlux || s.argo.actsOn(o)) && len(o.OwnerReferences) == 0 && !o.Terminating() && s.removes(o) {
				managed = append(managed, identityOf(o).String())
			}
		}
	}
	if managed == nil {
		return nil
	}
	slices.Sort(managed)
	manager := "Argo CD or Flux on another cluster"
	if s.argo.running != nil {
		manager = "Argo CD (" + prose.List(s.argo.running) + ")"
	}
	return &policies.Refusal{Reason: "gitops-managed", Message: manager + ", which this policy cannot stop, manages " + prose.List(managed) +
		": take that out of Git, or stop what applies it and set gitops=ignore."}
}

// stopArgoCD returns the steps after which Argo CD puts nothing back, prunes nothing, and holds no namespace.
func (t *trial) stopArgoCD() []step.Step {
	if len(t.argo.namespaces) == 0 {
		return nil
	}
	controllers := step.Step{
		Name: "argocd-controllers", Delete: t.argo.controllers(), Owns: uninstall.WorkloadOwns,
		IncludeRecreated: true, // An Argo CD that manages itself puts them back until its Pods have shut down.
		Unless: sparing(t.spared(), inNamespace, step.Block,
			"that namespace is to be left as it is, but Argo CD would go on from there to prune and to put things back: start a new run"),
	}
	finalizers := step.Step{
		Name: "argocd-finalizers", Finalizers: []string{"*.argocd." + argoGroup, "*.argocd." + argoGroup + "/*"},
		Unless: sparing(t.spared(), inNamespace, step.Skip, ""),
	}
	for _, resource := range argoResources {
		finalizers.Release = append(finalizers.Release, t.ofUser(step.Target{Resource: resource}))
	}
	return []step.Step{controllers, finalizers}
}

func (a *argoCD) controllers() []step.Target {
	return []step.Target{
		{Resource: "statefulsets", Namespaces: a.namespaces, Selector: argoControllers},
		{Resource: "deployments", Namespaces: a.namespaces, Selector: argoControllers},
	}
}

// stopped holds a step while a controller can run.
func (a *argoCD) stopped() (guards []step.Guard) {
	if len(a.namespaces) == 0 {
		return nil
	}
	for _, target := range a.controllers() {
		guards = append(guards, step.Guard{
			Exists: target, Controller: true, Advice: "Argo CD would prune and put things back: take the keep mark off its controller, or delete it",
		})
	}
	return append(guards, step.Guard{
		Exists: step.Target{Resource: "pods", Namespaces: a.namespaces, Selector: "app.kubernetes.io/name", Where: argoIsControllerPod},
		Wait:   step.NewDuration(step.DefaultWait), Controller: true,
		Advice: "Argo CD would prune and put things back: see why its Pod does not stop, then retry",
	})
}
