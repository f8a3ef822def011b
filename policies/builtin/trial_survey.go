package builtin

import (
	"context"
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

// trialSurvey is what a member has, as far as the steps depend on it.
type trialSurvey struct {
	*trial
	now  time.Time
	scan *kube.Scan
	// These lists have bodies.
	volumes, services, instances, apiServices, validating, mutating *kube.List
	// marked has the user's namespaces that have a keep mark.
	marked []string
}

// survey reads a member, and fills in what the trial has to do there.
func (t *trial) survey(ctx context.Context, member *kube.Reader, now time.Time) error {
	s := &trialSurvey{trial: t}
	if err := s.read(ctx, member); err != nil {
		return err
	}
	s.now = member.Earliest(now)
	s.sortNamespaces()
	if err := s.refuseKeptFlux(); err != nil {
		return err
	}
	s.findUsersMarks()
	s.findArgoCD()
	if s.values["gitops"] == "block" {
		if err := s.refuseGitOps(); err != nil {
			return err
		}
	}
	if err := s.findExtensions(ctx, member); err != nil {
		return err
	}
	// The user's own aggregated API goes, so it need not answer.
	if err := requireListable(s.scan, t.except.withGroups(t.extensions.groups())); err != nil {
		return err
	}
	if !step.MatchAny(t.exempt, metav1.NamespaceDefault) {
		s.findDefaultContents()
	}
	if t.deletesRecord() {
		s.findMarks()
	}
	for _, find := range []func() error{s.findBalancerOwners, s.findCredentials, s.findVolumes} {
		if err := find(); err != nil {
			return err
		}
	}
	return nil
}

func (s *trialSurvey) read(ctx context.Context, member *kube.Reader) error {
	var reads errgroup.Group
	reads.Go(func() (err error) {
		s.flux, err = findFlux(ctx, member, "")
		return err
	})
	reads.Go(func() (err error) {
		s.except, err = resolveExceptions(ctx, member, s.values.List("exceptResources"))
		return err
	})
	reads.Go(func() (err error) {
		s.scan, err = member.Scan(ctx, true)
		return err
	})
	for into, target := range map[**kube.List]step.Target{
		&s.volumes: trialVolumes, &s.services: {Resource: "services"}, &s.instances: btpInstances,
		&s.apiServices: {Resource: apiServices}, &s.validating: {Resource: validatingWebhooks}, &s.mutating: {Resource: mutatingWebhooks},
	} {
		reads.Go(func() (err error) {
			*into, err = member.List(ctx, kube.Query{Resource: resourceOf(target), Body: true})
			return err
		})
	}
	return reads.Wait()
}

// sortNamespaces adds the platforms' namespaces to the exempt ones, and finds those of the user's that have a keep mark.
func (s *trialSurvey) sortNamespaces() {
	for _, list := range s.scan.Lists {
		if !list.Query.Resource.Is(kube.Namespaces) {
			continue
		}
		for _, namespace := range list.Items {
			switch {
			case step.MatchAny(s.exempt, namespace.Name):
			// Azure labels default too.
			case isPlatforms(namespace) && namespace.Name != metav1.NamespaceDefault:
				s.exempt = append(s.exempt, namespace.Name)
			case s.isKept(namespace):
				s.marked = append(s.marked, namespace.Name)
			}
		}
	}
}

// empties reports whether a namespace is the user's, and not spared.
func (s *trialSurvey) empties(namespace string) bool {
	return namespace != "" && !step.MatchAny(s.exempt, namespace) && !slices.Contains(s.marked, namespace)
}

// removes reports whether the policy deletes an object, by itself or with its namespace.
func (s *trialSurvey) removes(o *kube.Object) bool {
	switch {
	case s.isKept(o):
		return false
	case o.Resource.Is(kube.Namespaces):
		return o.Name != metav1.NamespaceDefault && s.empties(o.Name)
	case o.Namespace == metav1.NamespaceDefault:
		return s.empties(o.Namespace) && !isPlatforms(o) && !s.except.cover(o.Resource.GroupResource()) &&
			!step.MatchAny(defaultFixtures[o.Resource.String()], o.Name)
	case o.Resource.Group == btpGroup: // also in the platforms' namespaces
		return !slices.Contains(s.marked, o.Namespace) && !step.MatchAny(s.values.List("exceptNamespaces"), o.Namespace)
	default:
		return s.empties(o.Namespace)
	}
}

func (s *trialSurvey) isKept(o *kube.Object) bool {
	return step.KeptBy(o, trialKeepMarks(o.Labels[partOfLabel] == "flux"), s.now) != ""
}

// findDefaultContents finds the resources of which the namespace default has more than its fixtures.
func (s *trialSurvey) findDefaultContents() {
	for _, list := range s.scan.Lists {
		resource := list.Query.Resource
		if resource.Group == btpGroup || s.except.cover(resource.GroupResource()) {
			continue
		}
		target := targetOf(resource)
		target.ExceptNames = defaultFixtures[target.Resource]
		if slices.ContainsFunc(list.Items, func(o *kube.Object) bool {
			return o.Namespace == metav1.NamespaceDefault && len(o.OwnerReferences) == 0 && !step.MatchAny(target.ExceptNames, o.Name)
		}) {
			s.inDefault = append(s.inDefault, target)
		}
	}
	slices.SortFunc(s.inDefault, func(a, b step.Target) int { return strings.Compare(a.Resource, b.Resource) })
}

// refuseKeptFlux blocks the member where a keep mark would leave Flux running, to prune and to put things back.
func (s *trialSurvey) refuseKeptFlux() error {
	for _, o := range s.scan.Objects {
		if o.Resource.Is(kube.Namespaces) && step.KeptBy(o, nil, s.now) != "" &&
			slices.ContainsFunc(s.flux.controllers, func(pods step.Target) bool { return slices.Contains(pods.Namespaces, o.Name) }) {
			return &policies.Refusal{Reason: "flux-kept", Message: "Flux runs in the namespace " + o.Name + ", which is marked " + step.KeepKey +
				", and would go on from there to prune and to put things back: take the mark off, or remove Flux with flux-uninstall first."}
		}
	}
	return nil
}

// findUsersMarks finds the resources in which a mark of Flux's is on an object that is no part of Flux.
func (s *trialSurvey) findUsersMarks() {
	isUsers := func(o *kube.Object) bool {
		return o.Namespace != "" && o.Labels[fluxInstanceLabel] == "" && s.isKept(o) && step.KeptBy(o, trialKeepMarks(true), s.now) == ""
	}
	for _, list := range s.scan.Lists {
		if slices.ContainsFunc(list.Items, isUsers) {
			target := where(targetOf(list.Query.Resource), step.WhereKept(trialKeepMarks(false)))
			target.Selector = partOfFlux(false) + ",!" + fluxInstanceLabel
			s.usersMarks = append(s.usersMarks, target)
		}
	}
}

// findMarks selects all that is marked to keep. fleetsweep's own mark is looked for in every kind when the step acts.
func (s *trialSurvey) findMarks() {
	for _, list := range s.scan.Lists {
		target := targetOf(list.Query.Resource)
		// Charts mark their CRDs as a matter of course, to protect the instances. Those are judged by their own marks.
		if list.Query.Resource.Is(kube.CRDs) || !slices.ContainsFunc(list.Items, s.isKept) {
			s.marks = append(s.marks, where(target, step.WhereKept(nil)))
			continue
		}
		for _, ofFlux := range []bool{false, true} {
			target.Selector = partOfFlux(ofFlux)
			s.marks = append(s.marks, where(target, step.WhereKept(trialKeepMarks(ofFlux))))
		}
	}
}

// findBalancerOwners finds what owns a LoadBalancer Service, and would make it again if it were deleted alone.
func (s *trialSurvey) findBalancerOwners() error {
	seen := map[*kube.Object]bool{}
	var climb func(o, service *kube.Object)
	climb = func(o, service *kube.Object) {
		for _, ref := range o.OwnerReferences {
			owner := s.scan.Objects[ref.UID]
			switch {
			case owner == nil:
			case owner.Namespace == "" && service.Namespace == metav1.NamespaceDefault:
				s.balancerOwners.add(*service.Resource, step.ObjectRef{Namespace: service.Namespace, Name: service.Name,
					Keep: "it belongs to " + identityOf(owner).String() + ", which is in no namespace and stays: delete that to remove the load balancer"})
			case owner.Namespace == "", seen[owner]:
			case len(owner.OwnerReferences) > 0:
				seen[owner] = true
				climb(owner, service)
			default:
				seen[owner] = true
				s.balancerOwners.add(*owner.Resource, step.ObjectRef{Namespace: owner.Namespace, Name: owner.Name})
			}
		}
	}
	for _, o := range s.services.Items {
		service, err := kube.Decode[corev1.Service](o)
		if err != nil {
			return err
		}
		if service.Spec.Type == corev1.ServiceTypeLoadBalancer && s.empties(o.Namespace) && !isPlatforms(o) {
			climb(o, o)
		}
	}
	return nil
}

// findCredentials finds the user's namespaces without which the BTP operator could not deprovision an instance.
func (s *trialSurvey) findCredentials() error {
	needing := map[string][]step.ObjectRef{}
	for _, o := range s.instances.Items {
		secrets, err := btpCredentialsOf(o)
		if err != nil {
			return err
		}
		for _, name := range secrets {
			needing[name] = append(needing[name], step.ObjectRef{Namespace: o.Namespace, Name: o.Name})
		}
	}
	s.credentials = map[string]step.Target{}
	for namespace, contents := range s.scan.Contents {
		if !s.empties(namespace) || len(s.instances.Items) == 0 {
			continue
		}
		instances := btpInstances
		if namespace != btpOperatorNamespace && !slices.ContainsFunc(contents, isBTPOperator) {
			instances.All = false
			for _, o := range contents {
				if o.Resource.Is(kube.Secrets) {
					instances.Objects = append(instances.Objects, needing[o.Name]...)
				}
			}
			slices.SortFunc(instances.Objects, compareRefs)
		}
		if instances.All || instances.Objects != nil {
			s.credentials[namespace] = instances
		}
	}
	return nil
}

// findVolumes finds the volumes that are not the user's, and the disks that outlive those that are.
func (s *trialSurvey) findVolumes() error {
	for _, o := range s.volumes.Items {
		volume, err := kube.Decode[corev1.PersistentVolume](o)
		if err != nil {
			return err
		}
		spec := &volume.Spec
		switch claim := spec.ClaimRef; {
		case claim == nil, slices.Contains(s.marked, claim.Namespace):
		case !s.empties(claim.Namespace):
			s.exemptVolumes = append(s.exemptVolumes, o.Name)
		case spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete:
			reason := "its reclaim policy keeps its disk"
			if spec.CSI != nil {
				reason += ", " + spec.CSI.VolumeHandle + " of " + spec.CSI.Driver
			}
			s.retained = append(s.retained, step.Leftover{Kind: "PersistentVolume", Name: o.Name, Reason: reason})
		}
	}
	return nil
}
