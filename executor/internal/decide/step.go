package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Options are the settings of a run that bear on its decisions.
type Options struct {
	// Force lets the steps' force rules act once the wait is over.
	Force bool
	// Wait overrides the wait of every step.
	Wait *step.Duration
	// MaxObjects blocks a member from which more would be deleted or changed. Zero means no limit.
	MaxObjects int
	// PinObjects allows only the objects of the record's approval to be touched.
	PinObjects bool
	// From is the index of the first step to take up, where those before it can no longer be checked.
	From int
	// WithoutMember carries out only what needs the hub alone.
	WithoutMember bool
	// ExpectWork says that the policy has looked at the member, so that the objects which the steps name are likely to be there.
	ExpectWork bool
}

// Teardown is all that stays the same during one member's run.
type Teardown struct {
	Options
	Steps []*Step
	// Unseen is what may be left on a member that the run does without.
	Unseen []step.Leftover

	member, run string
	// approved may go, and editable may be released or marked.
	approved, editable uids
	// spared has the objects that any step lists only to keep them.
	spared map[objectName][]sparedObject
}

// Step is a policy's step, ready to be decided on.
type Step struct {
	*step.Step
	Index  int
	Verb   step.Verb
	Source snapshot.Source
	// Parent is set for a step of force.first, which only force takes up.
	Parent *Step

	wait       time.Duration
	marks      []step.KeepMark
	owns       []names.Name
	selectors  []*match.Selector
	guards     []guard
	removals   []*match.Relation
	spares     []*match.Relation
	remainders []remainder
	orphans    []*step.Expr
	hints      []hint
	first      []*Step
	creations  []creation
	// contents has what a target namespace may hold, if the step says so.
	contents []*match.Selector
	// follower frees the contents and dependents of this step's targets, under its rules. It has no selectors.
	follower *Step
}

// Compile prepares the steps of a member's record.
func Compile(record *result.Cluster, options Options) (*Teardown, error) {
	t := &Teardown{Options: options, member: record.Name, run: record.Run, spared: map[objectName][]sparedObject{}}
	if approval := record.Approval; approval != nil {
		t.approved, t.editable = newUIDs(approval.UIDs...), newUIDs(approval.Edits...)
	}
	for i := range record.Steps {
		source := &record.Steps[i]
		if options.WithoutMember {
			for _, leftover := range source.LeavesIfUnreachable {
				leftover.Unknown = true
				t.Unseen = append(t.Unseen, leftover)
			}
			if !source.RunsWithoutMember() {
				continue
			}
			source = withoutMember(*source)
		}
		s, err := compileStep(source, i, options.Wait.Or(source.Wait.Or(step.DefaultWait)))
		if err != nil {
			return nil, fmt.Errorf("step %s: %w", source.Name, err)
		}
		t.indexSpared(s)
		if i >= options.From {
			t.Steps = append(t.Steps, s)
		}
	}
	return t, nil
}

// Checks reports whether the run looks at the step with this name.
func (t *Teardown) Checks(name string) bool {
	named := func(s *Step) bool { return s.Name == name }
	return slices.ContainsFunc(t.Steps, func(s *Step) bool { return slices.ContainsFunc(s.parts(), named) })
}

func compileStep(source *step.Step, index int, wait time.Duration) (*Step, error) {
	if !source.IsResolved() || source.HasGroupPattern() {
		return nil, errors.New("it has an age, now or a group pattern that is not resolved: get the steps from Policy.Resolve")
	}
	verb, targets := source.Action()
	s := &Step{Step: source, Index: index, Verb: verb, Source: snapshot.Source{Side: source.Side()}, wait: wait, marks: source.KeepMarks()}
	for _, name := range source.Owns {
		if builtIn, ok := names.BuiltIn(name); ok {
			name = builtIn.String()
		}
		s.owns = append(s.owns, names.Parse(name))
	}
	s.follower = &Step{Step: source, Index: index, Verb: step.Delete, Source: s.Source, wait: wait, marks: s.marks, owns: s.owns}
	s.follower.follower = s.follower

	for i := range targets {
		sel, err := match.NewSelector(&targets[i], s.Source, source)
		if err != nil {
			return nil, err
		}
		for i := range sel.Queries {
			sel.Queries[i].Body = sel.Queries[i].Body || len(source.Enable)+len(source.Orphans) > 0
		}
		s.selectors = append(s.selectors, sel)
	}
	for i := range source.Unless {
		g := &source.Unless[i]
		others, err := match.NewRelation(&g.Exists, snapshot.Source{Side: cmp.Or(g.On, source.Side()), Via: g.Via}, g.Match, source)
		if err != nil {
			return nil, err
		}
		s.guards = append(s.guards, guard{g, others})
	}
	for i := range source.Removes {
		r := &source.Removes[i]
		removed, err := match.NewRelation(&r.Objects, snapshot.Source{Side: cmp.Or(r.On, source.Side())}, r.Match, source)
		if err != nil {
			return nil, err
		}
		s.removals = append(s.removals, removed)
	}
	for i := range source.Contents {
		sel, err := match.NewSelector(&source.Contents[i], s.Source, source)
		if err != nil {
			return nil, err
		}
		s.contents = append(s.contents, sel)
	}
	for i := range source.Spares {
		spared, err := match.NewRelation(&source.Spares[i], s.Source, "", source)
		if err != nil {
			return nil, err
		}
		s.spares = append(s.spares, spared)
	}
	return s, cmp.Or(s.compileController(), s.compileFirst(), s.compileCreations())
}

// compileController prepares what the step knows about the controller of its targets.
func (s *Step) compileController() error {
	for i := range s.Remains {
		r := &s.Remains[i]
		objects, err := match.NewRelation(&r.Objects, snapshot.Source{Side: cmp.Or(r.On, s.Side())}, "", s.Step)
		if err != nil {
			return err
		}
		s.remainders = append(s.remainders, remainder{r, objects})
	}
	for _, orphan := range s.Orphans {
		condition, err := step.Compile(orphan.Where)
		if err != nil {
			return err
		}
		s.orphans = append(s.orphans, condition)
	}
	for i := range s.Hints {
		h, err := newHint(&s.Hints[i], s)
		if err != nil {
			return err
		}
		s.hints = append(s.hints, h)
	}
	s.follower.hints = s.hints
	return nil
}

// parts returns the step, and the steps that are made from it.
func (s *Step) parts() []*Step {
	parts := append([]*Step{s}, s.first...)
	for _, c := range s.creations {
		parts = append(parts, c.Step)
	}
	return parts
}

func (s *Step) compileFirst() error {
	if s.Force == nil {
		return nil
	}
	for i, d := range s.Force.First {
		source := &step.Step{
			Name: fmt.Sprintf("%s/first-%d", s.Name, i+1), On: s.On, Delete: []step.Target{d.Target},
			Keep: s.Keep, Owns: s.Owns, Settle: s.Settle, Params: s.Params, Now: s.Now, Record: d.Record,
			Force: &step.Force{Finalizers: d.Finalizers, Webhooks: s.Force.Webhooks},
		}
		if d.Finalizers == nil {
			source.Force.Finalizers = s.Force.Finalizers
		}
		first, err := compileStep(source, s.Index, 0)
		if err != nil {
			return err
		}
		first.Parent, s.first = s, append(s.first, first)
	}
	return nil
}

// Follower returns the step that frees what goes with this one's targets.
func (s *Step) Follower() *Step { return s.follower }

// IsFollower reports whether the step deals with what goes with another's targets.
func (s *Step) IsFollower() bool { return s.follower == s }

// releasable returns the finalizers of an object that a release step names.
func (s *Step) releasable(o *kube.Object) []string {
	return slices.DeleteFunc(slices.Clone(o.Finalizers), func(f string) bool { return !step.CoversFinalizer(s.Finalizers, f) })
}

// releaseIsForce reports whether releasing an object could cut short a clean-up that is under way. It could unless the
// step's guards show the controller to be gone, and a guard that lets terminating objects through shows nothing.
func (s *Step) releaseIsForce(o *kube.Object) bool {
	shown := slices.ContainsFunc(s.Unless, func(g step.Guard) bool { return g.Controller }) &&
		!slices.ContainsFunc(s.Unless, func(g step.Guard) bool { return g.Controller && g.ExceptTerminating })
	return s.Verb == step.Release && o.Terminating() && !shown
}

// Forceable returns the finalizers that the step allows to be forced off an object once it is terminating. Those in the
// spec of a namespace come only when no other is left.
func (s *Step) Forceable(o *kube.Object) []string {
	switch s.Verb {
	case step.Release:
		return s.releasable(o)
	case step.Mark:
		return nil
	default:
		covered := func(finalizers []string) []string {
			return slices.DeleteFunc(slices.Clone(finalizers), func(f string) bool { return !s.Force.Covers(f) })
		}
		if inMetadata := covered(o.Finalizers); len(inMetadata) > 0 {
			return inMetadata
		}
		return covered(diagnose.SpecFinalizers(o))
	}
}

// MayBypass reports whether the step names a webhook, and no mark keeps its configuration.
func (s *Step) MayBypass(view *snapshot.View, hook *impact.Webhook) bool {
	return s.Force.Bypasses(hook.Configuration.Name, hook.Name) && step.KeptBy(hook.Configuration, s.marks, view.Date(s.Source)) == ""
}

// isDone reports whether a release or a mark has nothing left to change on an object.
func (s *Step) isDone(o *kube.Object) bool {
	return s.Verb == step.Release && len(s.releasable(o)) == 0 ||
		s.Verb == step.Mark && hasAll(o.Labels, s.Labels) && hasAll(o.Annotations, s.Annotations) && o.Enables(s.Enable)
}

func hasAll(have, want map[string]string) bool {
	for key, value := range want {
		if got, ok := have[key]; !ok || got != value {
			return false
		}
	}
	return true
}
