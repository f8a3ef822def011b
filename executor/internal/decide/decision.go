package decide

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// decision returns the record of what is done about a target, with the fields that identify what it leaves behind.
func (sc *scene) decision(s *Step, t target, action result.Action, finalizers []string, why string) result.Decision {
	decision := result.Decision{Ref: t.Ref(), Action: action, Reason: why, Finalizers: finalizers, Step: s.Name, Run: sc.run, Time: sc.now.UTC()}
	if action == result.ActionMarked {
		return decision
	}
	var err error
	if decision.LeftBehind, err = sc.recorded(s, t); action != result.ActionWithheld {
		sc.found.fail(err) // nothing is taken off an object that cannot be recorded
	}
	return decision
}

// recorded returns the fields of a target that identify what it leaves behind.
func (sc *scene) recorded(s *Step, t target) (map[string]string, error) {
	if len(s.Record) == 0 {
		return nil, nil
	}
	whole, err := sc.view.Whole(t.Object)
	if err != nil {
		return nil, err
	}
	content, err := whole.Content()
	if err != nil {
		return nil, err
	}
	// No path may lead to a Secret's data, or to a whole manifest.
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if t.Resource.Is(kube.Secrets) {
		delete(content, "data")
	}
	return step.Record(s.Record, content), nil
}
