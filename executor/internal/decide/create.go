package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// minJobTTL is how many seconds a finished Job has to stay, so that its result is seen.
const minJobTTL = 60

var jobs = kube.BuiltIn("jobs")

// Create creates one object. The decision, which has no UID yet, must be on disk first.
type Create struct {
	// Step is the object's own part of the step Of.
	Step, Of *Step
	Resource kube.Resource
	// Manifest may hold credentials. It must reach nothing but the server.
	Manifest *unstructured.Unstructured
	Decision result.Decision
	// Runs says that the object has a result to wait for.
	Runs bool
	// Advice ends the message if the server refuses.
	Advice string
}

// Confirmed returns the decisions that take the place of the action's own once the object exists.
func (c Create) Confirmed(uid types.UID) []result.Decision {
	created := c.Decision
	created.UID, created.Confirmed = uid, true
	if c.Runs {
		return []result.Decision{created}
	}
	succeeded := created
	succeeded.Action, succeeded.Reason = result.ActionSucceeded, "it has nothing to run"
	return []result.Decision{created, succeeded}
}

// Record journals what has become of an object that was created.
type Record struct{ Event result.Event }

func (Create) action() {}
func (Record) action() {}

// creation is one object of a create step. Its Step deletes that object, under all the rules of any other delete.
type creation struct {
	*Step
	of       *Step
	spec     *step.Creation
	resource kube.Resource
}

func (s *Step) compileCreations() error {
	for i := range s.Create {
		spec := &s.Create[i]
		deletes, err := compileStep(&step.Step{
			Name: fmt.Sprintf("%s/%d", s.Name, i+1), On: s.On, Delete: []step.Target{spec.Target()},
			Keep: s.Keep, Owns: s.Owns, Settle: step.NewDuration(0), Force: s.Force,
		}, s.Index, s.wait)
		if err != nil {
			return err
		}
		s.creations = append(s.creations, creation{deletes, s, spec, match.ResourceOf(&deletes.Delete[0])})
	}
	return nil
}

// runs reports whether the object has a result to wait for.
func (c creation) runs() bool { return c.resource.Is(jobs) || c.resource.Is(impact.Pods) }

func (c creation) ref() result.Ref {
	ref := result.Ref{Group: c.resource.Group, Kind: c.spec.Kind, Namespace: c.spec.Namespace, Name: c.spec.Name}
	if c.Side() == step.Hub {
		ref.On = step.Hub
	}
	return ref
}

// creator carries out a create step.
type creator struct{ remover }

// create takes the step's objects one after the other, and then deletes those that are not to stay. Unlike a delete,
// it cannot tell from the cluster what has been done, so it goes by the decisions on record.
func (cr creator) create(s *Step) []Action {
	if cr.state.Ledger.Cluster().Reached > s.Index {
		return nil
	}
	history, earlier := cr.history(s), len(cr.found.objects)
	for i, c := range s.creations {
		switch last := history[c.Name]; last.Action {
		case result.ActionSucceeded:
		case result.ActionFailed:
			if actions := cr.cleanUp(s.creations[:i+1], history); actions != nil || cr.interrupted() {
				return actions
			}
			return cr.stopCreating(c, result.Failed, result.CauseJobFailed, last.Reason, "repair what it needs, and retry")
		default:
			if actions := cr.advanceCreation(c, last); actions != nil || cr.interrupted() || stopFor(cr.found.objects[earlier:]) != nil {
				return actions
			}
		}
	}
	return cr.cleanUp(s.creations, history)
}

// history returns the last decision about each of a step's objects. After a failure, a later run starts the step anew.
func (cr creator) history(s *Step) map[string]result.Decision {
	last := map[string]result.Decision{}
	for _, decision := range cr.state.Ledger.Decisions() {
		switch {
		case !strings.HasPrefix(decision.Step, s.Name+"/"):
		case decision.Action == result.ActionFailed && decision.Run != cr.run:
			clear(last)
		case decision.Action.IsCreation():
			last[decision.Step] = decision
		}
	}
	return last
}

// advanceCreation returns the next actions for an object that has no result yet. last is the decision to create it, if there is one.
func (cr creator) advanceCreation(c creation, last result.Decision) []Action {
	existing := cr.selectTargets(c.Step)
	if cr.interrupted() {
		return nil
	}
	// A decision without a UID got no answer. Any older object of the name was gone by then.
	if last.Action == result.ActionCreated && len(existing) > 0 && (last.UID == "" || last.UID == existing[0].UID) {
		if last.UID == "" || last.Run != cr.run {
			return cr.takeOver(c, last, existing[0])
		}
		return cr.awaitResult(c, last, existing[0])
	}
	if last.UID != "" && last.Run == cr.run {
		return cr.record(c, last.UID, result.ActionFailed, "it was deleted before it had finished")
	}
	manifest := cr.manifestOf(c)
	if manifest == nil {
		return nil
	}
	var held *reason
	for _, g := range c.of.guards {
		_, why := cr.holdersOf(c.of, g, target{})
		held = cmp.Or(held, why)
	}
	if cr.interrupted() {
		return nil
	} else if held != nil {
		return cr.stop(result.Stopf(result.Blocked, held.cause, "%s: %s", c.ref(), held.message), cr.after(c.Index))
	}
	if len(existing) > 0 {
		return cr.makeRoom(c, existing[0])
	}
	cr.recheck()
	return []Action{Create{
		Step: c.Step, Of: c.of, Resource: c.resource, Manifest: manifest, Runs: c.runs(), Advice: c.of.AdviceFor(step.ForNotCreated, "repair that, and retry"),
		Decision: cr.creationDecision(c, "", result.ActionCreated, "the policy creates it"),
	}}
}

// takeOver goes on with an object whose creation got no answer, or that an earlier run created. Its wait starts now.
func (cr creator) takeOver(c creation, last result.Decision, t target) []Action {
	event := result.Event{Decisions: []result.Decision{cr.creationDecision(c, t.UID, result.ActionCreated, last.Reason)}}
	if last.UID == "" {
		event.Retracted = []result.Decision{last}
	}
	return []Action{Record{event}}
}

// makeRoom deals with an object that has the name already.
func (cr creator) makeRoom(c creation, t target) []Action {
	if c.spec.Replace || cr.state.isCreated(t.UID) {
		earlier := len(cr.found.objects)
		if open, _ := cr.filter(c.Step, []target{t}); len(open) > 0 {
			return cr.delete(c.Step, open)
		} else if cr.interrupted() || stopFor(cr.found.objects[earlier:]) != nil {
			return nil
		}
	}
	if c.runs() {
		return cr.stopCreating(c, result.Blocked, result.CauseNotCreated, "one of that name is there already, and is not replaced", "delete it, and retry")
	}
	return cr.record(c, t.UID, result.ActionSucceeded, "it was there already")
}

func (cr creator) awaitResult(c creation, created result.Decision, t target) []Action {
	finished, failure := true, ""
	if c.runs() {
		whole, err := cr.view.Whole(t.Object)
		if cr.found.fail(err); cr.interrupted() {
			return nil
		}
		finished, failure = resultOf(whole.Object)
	}
	switch until := created.Time.Add(c.wait); {
	case failure != "":
		return cr.record(c, t.UID, result.ActionFailed, failure)
	case finished:
		return cr.record(c, t.UID, result.ActionSucceeded, "it has finished")
	case until.After(cr.now):
		return []Action{Wait{Step: c.Step, Objects: objectsOf([]target{t}), Until: until, Enough: func(*kube.Object) bool { return true }}}
	default:
		why := fmt.Sprintf("it has not finished within %s", step.Duration{Duration: c.wait})
		return cr.stopCreating(c, result.Stuck, result.CauseJobRunning, why, "look at its events and logs, and retry to wait for it again")
	}
}

// resultOf reads the status of a Job or a Pod. It quotes no message, which may hold the output of a container.
func resultOf(o *kube.Object) (finished bool, failure string) {
	body, _ := kube.Decode[struct {
		Status struct {
			Phase      corev1.PodPhase        `json:"phase"`
			Conditions []batchv1.JobCondition `json:"conditions"`
		} `json:"status"`
	}](o)
	for _, condition := range body.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && condition.Type == batchv1.JobFailed {
			return true, "it has failed (" + condition.Reason + ")"
		} else if condition.Status == corev1.ConditionTrue && condition.Type == batchv1.JobComplete {
			return true, ""
		}
	}
	if body.Status.Phase == corev1.PodFailed {
		return true, "it has failed"
	}
	return body.Status.Phase == corev1.PodSucceeded, ""
}

// cleanUp deletes, from the last to the first, the objects that were created and are not to stay after their result.
func (cr creator) cleanUp(creations []creation, history map[string]result.Decision) []Action {
	for _, c := range creations {
		cr.hasLists(c.Step)
	}
	for _, c := range slices.Backward(creations) {
		last := history[c.Name]
		if last.Action == result.ActionSucceeded && !c.spec.DeleteOnSuccess || last.Action == result.ActionFailed && !c.spec.DeleteOnFailure {
			continue
		}
		own := where(cr.selectTargets(c.Step), func(t target) bool { return t.UID == last.UID && cr.state.isCreated(t.UID) })
		if cr.interrupted() {
			return nil
		}
		if open, _ := cr.filter(c.Step, own); len(open) > 0 {
			if actions := cr.delete(c.Step, open); actions != nil {
				return actions
			}
		}
	}
	return nil
}

// manifestOf reads an object's manifest from its source. It returns nil if the object is not to be created after all.
func (cr creator) manifestOf(c creation) *unstructured.Unstructured {
	from := &c.spec.From
	source, exists, err := cr.view.Get(c.Source, kube.BuiltIn(from.Resource), from.Namespace, from.Name)
	if cr.found.fail(err); cr.interrupted() {
		return nil
	}
	if !exists || cr.keeps(c.Step, target{Object: source}) != nil {
		cr.found.note(fmt.Sprintf("%s was not created, since %s/%s, which has its manifest, is gone or kept", c.ref(), from.Namespace, from.Name))
		return nil
	}
	stored, err := kube.Decode[struct {
		Data map[string]string `json:"data"`
	}](source.Object)
	text, sourceErr := from.Manifest(stored.Data)
	manifest := &unstructured.Unstructured{}
	if err = cmp.Or(err, sourceErr); err == nil && (utilyaml.Unmarshal([]byte(text), &manifest.Object) != nil || manifest.GetKind() == "") {
		err = errors.New("it holds no object at " + from.Path)
	}
	if err != nil {
		cr.found.fail(result.Stopf(result.Blocked, result.CauseNotCreated, "%s has the manifest of %s, but %v; start a new run", source, c.ref(), err))
		return nil
	}
	manifest.SetNamespace(c.spec.Namespace)
	manifest.SetName(c.spec.Name)
	manifest.SetGenerateName("")
	if ttl, found, _ := unstructured.NestedInt64(manifest.Object, "spec", "ttlSecondsAfterFinished"); found && ttl < minJobTTL && c.resource.Is(jobs) {
		cr.found.fail(unstructured.SetNestedField(manifest.Object, int64(minJobTTL), "spec", "ttlSecondsAfterFinished"))
	}
	return manifest
}

func (cr creator) creationDecision(c creation, uid types.UID, action result.Action, why string) result.Decision {
	decision := result.Decision{Ref: c.ref(), Action: action, Confirmed: uid != "", Reason: why, Step: c.Name, Run: cr.run, Time: cr.now.UTC()}
	decision.UID = uid
	return decision
}

func (cr creator) record(c creation, uid types.UID, action result.Action, why string) []Action {
	return []Action{Record{result.Event{Reached: c.Index, Decisions: []result.Decision{cr.creationDecision(c, uid, action, why)}}}}
}

func (cr creator) stopCreating(c creation, outcome result.Outcome, cause result.Cause, why, advice string) []Action {
	return cr.stop(result.Stopf(outcome, cause, "%s: %s; %s", c.ref(), why, c.of.AdviceFor(step.HintCause(cause), advice)), cr.after(c.Index))
}
