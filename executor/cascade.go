package executor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var (
	claims      = kube.Resource{Version: "v1", Name: "persistentvolumeclaims", Kind: "PersistentVolumeClaim"}
	volumes     = kube.Resource{Version: "v1", Name: "persistentvolumes", Kind: "PersistentVolume"}
	apiServices = kube.Resource{Group: "apiregistration.k8s.io", Version: "v1", Name: "apiservices", Kind: "APIService"}
)

// familyOf returns a census that has all that would go with the targets.
func (p *pass) familyOf(cluster *kube.Cluster, targets []*item) (*family, error) {
	f, err := p.census(cluster, scopeFor(targets...))()
	if err == nil && f.leadsToClaim(targets) {
		return p.census(cluster, scope{reach: wholeCluster})()
	}
	return f, err
}

// checkCascades looks at what would go with each target. It returns the targets that nothing there forbids
// to go, with the records of all that they take along, and puts what blocks the others among the obstacles.
func (p *pass) checkCascades(ctx context.Context, t *task, targets []*item) (cleared []*item, along []result.Object, _ error) {
	if len(targets) == 0 {
		return nil, nil, nil
	}
	for _, it := range targets {
		if it.Resource.Is(kube.CRDs) {
			p.list(t.cluster, instancesOf(it.Object))
		}
	}
	f, err := p.familyOf(t.cluster, targets)
	if err != nil {
		return nil, nil, err
	}
	c := &cascade{pass: p, task: t, family: f, going: maps.Clone(p.doomed)}
	for _, it := range targets {
		members, err := c.of(it)
		var obstacle finding
		if err == nil {
			obstacle, err = c.obstacle(ctx, it, members)
		}
		if kube.IsConnectionFailure(err) {
			return nil, nil, err
		} else if err != nil {
			stop := Explain(err)
			obstacle = blockedf(stop.Cause, "what would go with it cannot be seen: %s", stop.Message)
		}
		if obstacle.outcome == skipped {
			cleared = append(cleared, it)
		} else {
			p.obstacles[it.UID] = obstacle
		}
		// One that is terminating may go of its own accord, whatever it takes along.
		if obstacle.outcome == skipped || it.Terminating() {
			along = append(along, c.accept(it, members)...)
		}
	}
	return cleared, along, nil
}

// unobstructed notes the targets whose write is blocked by what it would take along, and returns the others.
func (p *pass) unobstructed(t *task, targets []*item) []*item {
	return slices.DeleteFunc(targets, func(it *item) bool {
		obstacle, found := p.obstacles[it.UID]
		// A delete step has nothing to send to an object that is terminating.
		if found = found && (t.verb != step.Delete || !it.Terminating()); found {
			p.find(t, it, obstacle)
		}
		return found
	})
}

// removing returns the targets that a task's write sends on their way.
func (t *task) removing(targets []*item) []*item {
	return slices.DeleteFunc(slices.Clone(targets), func(it *item) bool {
		return t.verb == step.Mark || t.verb == step.Release && !it.Terminating()
	})
}

// cascade works out what goes with the targets of one task.
type cascade struct {
	*pass
	task   *task
	family *family
	// going has the targets that have been cleared so far, and what goes with them.
	going map[types.UID]bool
	// volumes has the volumes that are deleted with their claims, by the claim's UID.
	volumes map[types.UID][]*item
}

// of returns all that goes with a target: contents, dependents at any depth, and the volumes of claims.
func (c *cascade) of(target *item) ([]*item, error) {
	mine := map[types.UID]bool{target.UID: true}
	doomed := func(uid types.UID) bool { return mine[uid] || c.going[uid] }
	queue := []*item{target}
	for i := 0; i < len(queue); i++ {
		o := queue[i].Object
		var next []*item
		if !c.setsFree(o) {
			next = c.family.items(c.family.orphanedBy(o, doomed), target.UID)
		}
		if o.Resource.Is(kube.Namespaces) {
			next = append(next, c.family.items(c.family.Contents[o.Name], target.UID)...)
		} else if o.Resource.Is(claims) {
			if err := c.readVolumes(); err != nil {
				return nil, err
			}
			next = append(next, c.volumes[o.UID]...)
		}
		for _, it := range next {
			if !doomed(it.UID) {
				mine[it.UID], it.with = true, target.UID
				queue = append(queue, it)
			}
		}
	}
	return queue[1:], nil
}

// setsFree reports whether an object's dependents outlive it. They do not once its finalizer orphan is taken off.
func (c *cascade) setsFree(o *kube.Object) bool {
	stripped := o.Terminating() && (c.Force || c.task.verb == step.Release) && slices.Contains(c.task.forceable(o), metav1.FinalizerOrphanDependents)
	return orphans(o) && !stripped
}

func (c *cascade) readVolumes() error {
	if c.volumes != nil {
		return nil
	}
	list, err := c.list(c.task.cluster, kube.Query{Resource: volumes, Body: true})()
	if err != nil {
		return err
	}
	found := map[types.UID][]*item{}
	for _, o := range list.Items {
		volume, err := kube.Decode[corev1.PersistentVolume](o)
		if err != nil {
			return err
		}
		if claim := volume.Spec.ClaimRef; claim != nil && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
			found[claim.UID] = append(found[claim.UID], &item{Object: o, list: list})
		}
	}
	c.volumes = found
	return nil
}

// obstacle returns what keeps a target from being deleted, or the zero finding.
func (c *cascade) obstacle(ctx context.Context, target *item, members []*item) (finding, error) {
	all := append([]*item{target}, members...)
	holdsNamespace := slices.ContainsFunc(all, func(it *item) bool { return it.Resource.Is(kube.Namespaces) })
	if it, f, found, err := c.firstProtected(ctx, c.task, members); err != nil {
		return finding{}, err
	} else if found {
		return inTheWay(it, f), nil
	}
	for _, it := range all {
		if !it.Resource.Is(kube.CRDs) {
			continue
		}
		list, err := c.list(c.task.cluster, instancesOf(it.Object))()
		if err != nil {
			return finding{}, err
		}
		instances := slices.DeleteFunc(c.family.items(list.Items, ""), func(it *item) bool { return c.DryRun && c.going[it.UID] })
		if len(instances) > 0 {
			crd := "it"
			if it != target {
				crd = "CRD " + it.Name + " would go with it, but"
			}
			return blockedf(result.CauseCRDInstances, "%s still has %s; delete those first", crd, enumerate(instances)), nil
		}
	}
	// Somebody else has deleted what is released, and a namespace that is forced records its gaps.
	if target.Terminating() && (c.task.verb == step.Release || target.Resource.Is(kube.Namespaces)) {
		return finding{}, nil
	}
	for _, gap := range c.family.Gaps {
		if c.matters(gap, holdsNamespace) {
			return finding{}, gap.Err
		}
	}
	return finding{}, nil
}

// inTheWay is the finding for a target that would take a protected object along.
func inTheWay(protected *item, why finding) finding {
	cause := result.CauseCascade
	if why.outcome == result.ObjectUnplanned {
		cause = why.cause
	}
	return blockedf(cause, "%s would go with it, but %s", describe(protected.Object), why.message)
}

// matters reports whether a kind that cannot be listed might hold something that would be taken along.
func (c *cascade) matters(gap kube.Gap, holdsNamespace bool) bool {
	if unavailable, ok := errors.AsType[*kube.APIServiceError](gap.Err); ok {
		// A dead APIService must not keep itself from being deleted.
		if index, deleted := c.apiServices[unavailable.Name()]; deleted && (!holdsNamespace || index <= c.task.index) {
			return false
		}
	}
	if holdsNamespace {
		return true
	}
	if c.task.Owns == nil {
		return !strings.HasSuffix("."+gap.Resource.Group, ".metrics.k8s.io") // these APIs store nothing
	}
	return slices.ContainsFunc(c.task.Owns, func(name string) bool {
		owned := step.ParseResource(name)
		return owned.Group == gap.Resource.Group && (gap.Resource.Resource == "" || gap.Resource.Resource == owned.Resource)
	})
}

// accept counts a target and its cascade as going, and returns the records that this adds.
func (c *cascade) accept(target *item, members []*item) []result.Object {
	c.going[target.UID] = true
	if c.DryRun && c.task.verb == step.Delete {
		c.doomed[target.UID] = true
	}
	var records []result.Object
	for _, it := range members {
		c.going[it.UID] = true
		if c.DryRun {
			c.doomed[it.UID] = true
			records = append(records, it.record(c.task, result.ObjectCascade))
			continue
		}
		if known, _ := c.ledger.Object(it.UID); c.task.selectors == nil || known.Outcome == result.ObjectForced || known.Outcome == result.ObjectPending {
			continue // it is on record in its own right, or with the target that this one goes with
		}
		// A namespace outlasts its contents, so those need no following.
		it.followed = !target.Resource.Is(kube.Namespaces) || it.Namespace != target.Name
		records = append(records, it.record(c.task, result.ObjectCascade))
		if it.followed {
			c.dependents[it.UID] = &dependent{task: c.task, record: records[len(records)-1], resource: it.Resource}
		}
	}
	return records
}

func instancesOf(crd *kube.Object) kube.Query {
	resource := step.ParseResource(crd.Name)
	return kube.Query{Resource: kube.Resource{Group: resource.Group, Name: resource.Resource}}
}
