package backup

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Options say what a restore may do.
type Options struct {
	// Include has the classes that were asked for.
	Include []Class
	// KeepUntil, if set, marks what is created to be kept until then.
	KeepUntil time.Time
}

// Action is what a restore does about one item.
type Action int

// The actions.
const (
	// Leave writes nothing, for the reason that the task gives.
	Leave Action = iota
	// Create creates the object, and then patches it.
	Create
	// Patch reverts the edits of an object that exists, or completes one that an earlier restore created.
	Patch
	// Wait writes nothing yet, since the object, or one that it needs, is still being deleted.
	Wait
)

// Task is an item, and what becomes of it.
type Task struct {
	*Item
	Action Action
	// Outcome, Cause and Message are as in a report.
	Outcome result.ObjectOutcome
	Cause   result.Cause
	Message string
	// Err is why the object could not be looked for, or written.
	Err error
	// Released is a claim's retained volume, which has to forget the claim's old UID before it binds again.
	Released *kube.Object

	plan *Plan
	// newVolume says that a claim's volume is gone.
	newVolume bool
}

// Record returns the task as a report has it.
func (t *Task) Record() result.Object {
	step := result.StepCreate
	if live, _ := t.plan.Live.Get(t.Key()); !t.deleted || live != nil && live.UID == t.UID && t.Action == Patch {
		step = result.StepRevert
	}
	return result.Object{Ref: t.Ref, Step: step, Outcome: t.Outcome, Cause: t.Cause, Message: t.Message}
}

func (t *Task) set(action Action, outcome result.ObjectOutcome, cause result.Cause, message string) {
	t.Action, t.Outcome, t.Cause, t.Message = action, outcome, cause, message
}

func (t *Task) omit(cause result.Cause, message string) {
	t.set(Leave, result.ObjectOmitted, cause, message)
}

func (t *Task) wait(what string) {
	t.set(Wait, result.ObjectStuck, result.CauseTerminating, what+" is still being deleted; restore again once it is gone")
}

// Plan is what it takes to restore one cluster's contents.
type Plan struct {
	Contents *Contents
	// Live is kept up to date by whoever carries the plan out.
	Live  *Live
	Tasks []*Task

	options Options
	byKey   map[Key]*Task
	going   map[*kube.Object]bool
}

// Plan decides what becomes of each item.
func (c *Contents) Plan(live *Live, options Options) *Plan {
	p := &Plan{Contents: c, Live: live, options: options, byKey: map[Key]*Task{}, going: map[*kube.Object]bool{}}
	// Volumes come before claims, and claims before StatefulSets.
	for _, item := range c.items {
		t := &Task{Item: item, plan: p}
		p.Tasks, p.byKey[item.Key()] = append(p.Tasks, t), t
		p.decide(t)
	}
	for changed := true; changed; {
		changed = false
		for _, t := range p.Tasks {
			if t.Action == Create {
				if p.followOwners(t); t.Action == Create {
					t.followNeeds()
				}
				changed = changed || t.Action != Create
			}
		}
	}
	for _, t := range p.Tasks {
		if o, _ := live.Get(t.Key()); t.Outcome == result.ObjectExists && t.needsPatch(o) {
			t.set(Patch, result.ObjectPlanned, "", "")
		}
	}
	return p
}

// Stage has the objects to create at once, and those to patch after that.
type Stage struct{ Create, Patch []*Task }

// Stages returns the writes, in groups that have to be done one after another. Objects are patched once their owners
// exist, and if possible before the webhooks do, whose backends may take minutes to start.
func (p *Plan) Stages() []Stage {
	all := make([]Stage, stages)
	for _, t := range p.Tasks {
		if t.Action == Create {
			all[t.stage].Create = append(all[t.stage].Create, t)
		} else if t.Action != Patch {
			continue
		}
		at := max(t.stage, stageAdmission-1)
		for i := range t.owners {
			if owner := p.ownerTask(t, &t.owners[i]); owner != nil {
				at = max(at, owner.stage)
			}
		}
		all[at].Patch = append(all[at].Patch, t)
	}
	return all
}

func (p *Plan) decide(t *Task) {
	live, unknown := p.Live.Get(t.Key())
	switch {
	case unknown != nil:
		t.Outcome, t.Err = result.ObjectBlocked, unknown
	case !t.deleted && (live == nil || live.UID != t.UID || live.Terminating()):
		t.omit(result.CauseDeletedSince, "the run only changed it, and it has been deleted since")
	case live != nil && (!t.deleted || !p.isGoing(live)):
		t.Outcome = result.ObjectExists
	case t.lostStorage:
		t.omit(result.CauseStorageDeleted, "its storage was deleted with it")
	default:
		class := t.class
		if t.volume != "" {
			p.findVolume(t)
		}
		if t.newVolume || slices.ContainsFunc(t.needed(), func(claim *Task) bool { return claim.newVolume }) {
			class = Volumes
		}
		switch {
		case class != "" && !slices.Contains(p.options.Include, class):
			t.omit(result.CauseNotIncluded, class.advice())
		case live != nil:
			t.wait("it")
		default:
			t.set(Create, result.ObjectPlanned, "", "")
			p.checkContainers(t)
		}
	}
}

// isGoing reports whether an object that still exists is being deleted: by itself, with its namespace or its CRD, or
// because all its owners are gone.
func (p *Plan) isGoing(o *kube.Object) bool {
	going, known := p.going[o]
	if known {
		return going
	}
	p.going[o] = false // owners may form a cycle
	going = o.Terminating() || slices.ContainsFunc((&Item{Namespace: o.Namespace, Resource: o.Resource}).containers(), func(key Key) bool {
		container, _ := p.Live.Get(key)
		return container != nil && p.isGoing(container)
	})
	// Only the owners of a saved object were looked for.
	if item := p.Contents.byUID[o.UID]; !going && item != nil && item.selected && len(o.OwnerReferences) > 0 {
		going = !slices.ContainsFunc(o.OwnerReferences, func(ref metav1.OwnerReference) bool {
			owner, unknown := p.Live.owner(o.Namespace, &ref)
			return !refersTo(item.owners, ref.UID) || unknown != nil || owner != nil && owner.UID == ref.UID && !p.isGoing(owner)
		})
	}
	p.going[o] = going
	return going
}

func (p *Plan) checkContainers(t *Task) {
	for _, key := range t.containers() {
		container, unknown := p.Live.Get(key)
		switch {
		case container != nil && p.isGoing(container):
			t.wait(key.Kind + " " + key.Name)
		case container == nil && unknown == nil && key.Kind == kube.Namespaces.Kind && !p.Contents.wasDeleted(key):
			t.set(Leave, result.ObjectBlocked, result.CauseDeletedSince,
				fmt.Sprintf("namespace %s has been deleted since; create or restore it, and restore again", key.Name))
		}
	}
}

func (c *Contents) wasDeleted(key Key) bool { return c.byKey[key] != nil && c.byKey[key].deleted }

// findVolume works out whether a claim can have its volume back.
func (p *Plan) findVolume(t *Task) {
	live, unknown := p.Live.Get(t.volumeKey())
	restored := p.byKey[t.volumeKey()]
	switch {
	case restored != nil && restored.lostStorage && (live == nil || live.UID == restored.UID && live.Terminating()):
		t.newVolume = true
	case unknown != nil, restored != nil && (restored.Action == Create || restored.Action == Wait):
	case live == nil:
		t.newVolume = true
	default:
		volume, err := kube.Decode[corev1.PersistentVolume](live)
		claim := volume.Spec.ClaimRef
		switch {
		case err != nil || claim == nil:
		case claim.Namespace != t.Namespace || claim.Name != t.Name || losesStorage(&volume):
			t.newVolume = true
		case claim.UID != "": // that of the saved claim, or of one that an earlier restore made
			t.Released = live
		}
	}
}

// followOwners holds back an object that the garbage collector would delete, or that belongs to one that is omitted.
func (p *Plan) followOwners(t *Task) {
	var (
		cause   result.Cause
		message string
		viable  = len(t.owners) == 0
	)
	for i, ref := range t.owners {
		live, unknown := p.Live.owner(t.Namespace, &t.owners[i])
		task, name := p.ownerTask(t, &t.owners[i]), "its owner, "+ref.Kind+" "+ref.Name+","
		saved := p.Contents.byUID[ref.UID]
		switch {
		case task != nil && task.Action == Wait && t.stage > stageContainers:
			t.wait(name)
			return
		case task != nil && task.Outcome == result.ObjectOmitted && task.deleted:
			cause, message = result.CauseOwnerOmitted, name+" is omitted"
		case live != nil && !p.isGoing(live), unknown != nil, task != nil && task.deleted, saved != nil && saved.deleted && !saved.remade:
			viable = true
		case cause == "":
			cause, message = result.CauseOwnerGone, name+" is gone, so Kubernetes would delete it again"
		}
	}
	// A namespace or a CRD has contents that do not depend on its owner.
	if !viable && t.stage > stageContainers {
		t.omit(cause, message)
	}
}

func (p *Plan) ownerTask(t *Task, ref *metav1.OwnerReference) *Task {
	for _, key := range ownerKeys(t.Namespace, ref) {
		if task := p.byKey[key]; task != nil {
			return task
		}
	}
	return nil
}

// LacksCRD reports whether the task's object is a custom resource whose CRD the cluster was not seen to have.
func (t *Task) LacksCRD() bool {
	crd, _ := t.plan.Live.Get(NewKey(&kube.CRDs, "", t.Resource.String()))
	return crd == nil && !t.Resource.IsBuiltIn()
}

// CreatesKindOf reports whether the plan creates the CRD of a task's object, which then takes a moment to be served.
func (p *Plan) CreatesKindOf(t *Task) bool {
	crd := p.byKey[NewKey(&kube.CRDs, "", t.Resource.String())]
	return crd != nil && crd.Action == Create && crd.Err == nil
}
