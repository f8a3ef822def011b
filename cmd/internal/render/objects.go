package render

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// listedObject is a row of the list of objects.
type listedObject struct {
	Member string `json:"member"`
	result.Object
	// Actions are what a plan would do to it, in order.
	Actions []string `json:"actions,omitempty"`
	// Finalizers are those that were taken off, or would be.
	Finalizers []string `json:"finalizers,omitempty"`
}

// objectsOf returns a member's objects, worst first.
func (v *view) objectsOf(c *result.Cluster) []listedObject {
	finalizers, actions := map[types.UID][]string{}, map[types.UID][]string{}
	for i := range c.Decisions {
		if d := &c.Decisions[i]; d.Action == result.ActionForced || d.Action == result.ActionReleased {
			finalizers[d.UID] = union(finalizers[d.UID], d.Finalizers)
		}
	}
	if v.isPlan() {
		for ref, e := range v.effectsOn(c) {
			if !slices.Contains(actions[ref.UID], e.verb) {
				actions[ref.UID] = append(actions[ref.UID], e.verb)
			}
		}
	}
	objects := make([]listedObject, len(c.Objects))
	for i, o := range c.Objects {
		objects[i] = listedObject{c.Name, o, actions[o.UID], finalizers[o.UID]}
		if done := objects[i].Actions; len(done) > 1 && done[0] == verbForce { // Force follows the delete.
			objects[i].Actions = slices.Concat(done[1:], done[:1])
		}
	}
	slices.SortStableFunc(objects, func(a, b listedObject) int {
		return slices.Index(objectOutcomes, a.Outcome) - slices.Index(objectOutcomes, b.Outcome)
	})
	return objects
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (v *view) objects() iter.Seq[listedObject] {
	return eachOf(v.members, func(m *member) []listedObject { return v.objectsOf(v.details(m)) })
}

func (v *view) writeObjects(out *printer) error {
	switch v.Format {
	case FormatJSON, FormatYAML:
		return writeList(out, v, "ObjectList", v.objects())
	case FormatCSV, FormatWide:
		return objectRecords(v.objects()).write(out, v.Options)
	case FormatName, FormatJUnit, FormatHTML:
		return fmt.Errorf("--objects cannot be shown as %s: use table, wide, csv, markdown, json or yaml", v.Format)
	default:
		rows := mapped(v.objects(), func(o listedObject) []string { return slices.Insert(objectRow(o), 0, o.Member) })
		return table{slices.Insert(v.objectHeader(), 0, "MEMBER"), rows}.write(out, v.Options)
	}
}

func (v *view) objectHeader() []string {
	if v.isPlan() {
		return []string{"OBJECT", "ACTION", "STEP", "CAUSE"}
	}
	return []string{"OBJECT", "OUTCOME", "STEP", "CAUSE"}
}

// objectRow shows what a plan would do in the place of the outcome "planned".
func objectRow(o listedObject) []string {
	outcome, cause := string(o.Outcome), why(o.Cause, o.Message)
	if len(o.Actions) > 0 {
		outcome, cause = strings.Join(o.Actions, ", "), join("; ", cause, between("strips ", strings.Join(o.Finalizers, ", "), ""))
	}
	return []string{objectName(o.Ref), outcome, o.Step, cause}
}

// objectRecords is for programs, with a column for each field.
func objectRecords(objects iter.Seq[listedObject]) table {
	return table{
		[]string{"member", "outcome", "actions", "group", "kind", "namespace", "name", "uid", "on", "step", "finalizers", "with", "cause", "message"},
		mapped(objects, func(o listedObject) []string {
			return []string{
				o.Member, string(o.Outcome), strings.Join(o.Actions, " "), o.Group, o.Kind, o.Namespace, o.Name, string(o.UID),
				string(o.On), o.Step, strings.Join(o.Finalizers, " "), string(o.With), string(o.Cause), o.Message,
			}
		}),
	}
}
