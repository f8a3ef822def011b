package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	argoApplications = "applications." + argoGroup
	// argoTrackingKey and argoInstanceKey name the Application that applied an object. By default, Argo CD 2 uses instanceLabel.
	argoTrackingKey = "argocd.argoproj.io/tracking-id"
	argoInstanceKey = "argocd.argoproj.io/instance"
	instanceLabel   = "app.kubernetes.io/instance"

	gitOpsAdvice = "take it out of Git or suspend what applies it, or set gitops=ignore"
)

var gitOpsParameter = policies.Parameter{
	Name: "gitops", OneOf: []string{"block", "ignore"}, Default: "block",
	Description: "whether objects that Flux or Argo CD would put back block the member, or are deleted all the same",
}

// gitOpsManager is a kind that applies objects, and labels them with its name.
type gitOpsManager struct {
	target step.Target
	// nameLabel and namespaceLabel are on the objects. Not every manager gives its namespace.
	nameLabel, namespaceLabel string
}

var (
	gitOpsManagers = []gitOpsManager{
		{step.Target{Resource: fluxKustomizations}, fluxKustomizedBy, "kustomize.toolkit.fluxcd.io/namespace"},
		{step.Target{Resource: fluxHelmReleases}, fluxReleasedBy, "helm.toolkit.fluxcd.io/namespace"},
		{step.Target{Resource: argoApplications}, instanceLabel, ""},
	}
	// gitOpsMarks show by themselves that an object is managed, perhaps from another cluster.
	gitOpsMarks = []string{fluxKustomizedBy, fluxReleasedBy, argoTrackingKey, argoInstanceKey}
)

// gitOpsManagersOn returns the managers that a member serves, and that can therefore be asked.
func gitOpsManagersOn(catalog *kube.Catalog) (served []gitOpsManager) {
	for _, m := range gitOpsManagers {
		if resource, found := catalog.Find(step.ParseResource(m.target.Resource)); found {
			m.target = every(targetOf(resource.Resource))
			served = append(served, m)
		}
	}
	return served
}

// applies is the condition under which the manager `other` puts `object` back.
func (m gitOpsManager) applies() string {
	label := func(key string) string {
		return fmt.Sprintf(`(has(object.metadata.labels) && %[1]q in object.metadata.labels ? object.metadata.labels[%[1]q] : "")`, key)
	}
	condition := label(m.nameLabel) + ` == other.metadata.name && !other.?spec.suspend.orValue(false)`
	if m.namespaceLabel != "" {
		condition += ` && ` + label(m.namespaceLabel) + ` in ["", other.metadata.namespace]`
	}
	return condition
}

// unverifiableMarks are the marks whose manager is not on the member to be asked.
func unverifiableMarks(managers []gitOpsManager) (marks []step.KeepMark) {
	for _, key := range gitOpsMarks {
		if !slices.ContainsFunc(managers, func(m gitOpsManager) bool { return m.nameLabel == key }) {
			marks = append(marks, step.KeepMark{Key: key})
		}
	}
	return marks
}

// guardAgainstGitOps covers an object that a manager takes over after refuseGitOps has looked.
func guardAgainstGitOps(s *step.Step, managers []gitOpsManager) {
	s.Keep = append(step.DefaultKeepMarks(), unverifiableMarks(managers)...)
	for _, m := range managers {
		s.Unless = append(s.Unless, step.Guard{Exists: m.target, Match: m.applies(), Advice: gitOpsAdvice})
	}
}

// refuseGitOps looks at the whole manifest at once, which a step's guard cannot: half of it must not go first.
func refuseGitOps(ctx context.Context, member *kube.Reader, managers []gitOpsManager, objects []*kube.Object, now time.Time) error {
	var managed []string
	marks := unverifiableMarks(managers)
	objects = slices.DeleteFunc(slices.Clone(objects), func(o *kube.Object) bool { return step.KeptBy(o, step.DefaultKeepMarks(), now) != "" })
	for _, o := range objects {
		if mark := step.KeptBy(o, marks, now); mark != "" {
			managed = append(managed, fmt.Sprintf("%s (%s: %s)", identityOf(o), mark, cmp.Or(o.Labels[mark], o.Annotations[mark])))
		}
	}
	for _, m := range managers {
		applied, err := m.applied(ctx, member, objects)
		if err != nil {
			return err
		}
		managed = append(managed, applied...)
	}
	if len(managed) == 0 {
		return nil
	}
	return &policies.Refusal{Reason: "gitops-managed", Message: "Flux or Argo CD would put back " + prose.List(managed) + ": " + gitOpsAdvice + "."}
}

// applied names the objects that one of the manager's instances would put back.
func (m gitOpsManager) applied(ctx context.Context, member *kube.Reader, objects []*kube.Object) (applied []string, _ error) {
	labelled := map[string][]*kube.Object{}
	for _, o := range objects {
		if name := o.Labels[m.nameLabel]; name != "" {
			labelled[name] = append(labelled[name], o)
		}
	}
	if len(labelled) == 0 {
		return nil, nil
	}
	applies, err := step.Compile(m.applies())
	if err != nil {
		return nil, err
	}
	list, err := member.List(ctx, kube.Query{Resource: resourceOf(m.target), Body: true})
	if err != nil {
		return nil, err
	}
	for _, manager := range list.Items {
		for _, o := range labelled[manager.Name] {
			object, objectErr := o.Content()
			other, otherErr := manager.Content()
			holds, err := applies.Holds(step.Vars{Object: object, Other: other})
			if err := errors.Join(objectErr, otherErr, err); err != nil {
				return nil, err
			}
			if holds {
				applied = append(applied, fmt.Sprintf("%s (%s)", identityOf(o), identityOf(manager)))
			}
		}
	}
	return applied, nil
}
