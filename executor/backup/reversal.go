package backup

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// reversal undoes one edit.
type reversal struct {
	finalizers          []string
	labels, annotations map[string]change
	// spec has the earlier values of the fields that were set to true.
	spec specValues
}

// specValues are boolean fields directly under spec. A nil value stands for a field that is not set.
type specValues map[string]*bool

// notEnabled returns those of the named fields that are not true.
func notEnabled(o *kube.Object, names []string) specValues {
	if len(names) == 0 {
		return nil
	}
	content, _ := o.Content() // a body that cannot be read has no such field
	values := specValues{}
	for _, name := range names {
		if value, found, _ := unstructured.NestedBool(content, "spec", name); !found {
			values[name] = nil
		} else if !value {
			values[name] = &value
		}
	}
	return values
}

// change is a value that was set, and the one before it. That is nil if there was none.
type change struct {
	before *string
	after  string
}

func reverse(edit *Edit, before *kube.Object) reversal {
	changes := func(set, had map[string]string) map[string]change {
		all := map[string]change{}
		for key, value := range set {
			c := change{after: value}
			if old, ok := had[key]; ok {
				c.before = &old
			}
			all[key] = c
		}
		return all
	}
	return reversal{
		finalizers: edit.Finalizers, spec: notEnabled(before, edit.Enable),
		labels: changes(edit.Labels, before.Labels), annotations: changes(edit.Annotations, before.Annotations),
	}
}

// reverted returns metadata with the item's edits undone. A value that someone has changed since stays as it is.
func (i *Item) reverted(now *metav1.ObjectMeta) *metav1.ObjectMeta {
	meta := now.DeepCopy()
	for _, r := range slices.Backward(i.reversals) {
		for _, finalizer := range r.finalizers {
			if !slices.Contains(meta.Finalizers, finalizer) {
				meta.Finalizers = append(meta.Finalizers, finalizer)
			}
		}
		revert(meta.Labels, r.labels)
		revert(meta.Annotations, r.annotations)
	}
	return meta
}

func revert(values map[string]string, changes map[string]change) {
	for key, c := range changes {
		if value, ok := values[key]; !ok || value != c.after {
			continue
		}
		if delete(values, key); c.before != nil {
			values[key] = *c.before
		}
	}
}

// revertedSpec returns the earlier values of the fields that the item's edits have set, and that are still true.
func (i *Item) revertedSpec(now *kube.Object) specValues {
	values := specValues{}
	for _, r := range slices.Backward(i.reversals) {
		maps.Copy(values, r.spec)
	}
	maps.DeleteFunc(values, func(name string, _ *bool) bool { return !now.Enables([]string{name}) })
	return values
}

// resumes reports whether the item is a Job that only the run has suspended.
func (i *Item) resumes(saved *kube.Object) bool {
	_, reverted := i.revertedSpec(saved)["suspend"]
	return reverted && builtInName(saved.Resource) == "jobs"
}

// revertPatch returns what undoes the item's edits on a live object, or nil if there is nothing to undo.
func (i *Item) revertPatch(o *kube.Object) *kube.MergePatch {
	want, spec := i.reverted(&o.ObjectMeta), i.revertedSpec(o)
	if len(spec) == 0 && slices.Equal(o.Finalizers, want.Finalizers) && maps.Equal(o.Labels, want.Labels) && maps.Equal(o.Annotations, want.Annotations) {
		return nil
	}
	patch := &kube.MergePatch{Metadata: kube.MetadataPatch{
		Finalizers: want.Finalizers, Labels: difference(o.Labels, want.Labels), Annotations: difference(o.Annotations, want.Annotations),
	}}
	if len(spec) > 0 {
		fields, _ := json.Marshal(spec) // booleans cannot fail
		patch.Fields = map[string]json.RawMessage{"spec": fields}
	}
	return patch
}

// difference returns a merge patch for values of which want has changed or removed some.
func difference(have, want map[string]string) map[string]*string {
	patch := map[string]*string{}
	for key, value := range have {
		if wanted, ok := want[key]; !ok {
			patch[key] = nil
		} else if wanted != value {
			patch[key] = &wanted
		}
	}
	return patch
}
