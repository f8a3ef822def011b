package decide

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// A retry keeps a record that is marked so. It follows only targets, so any other would stay blocked for ever.
func TestOnlyATargetIsRecordedAsTerminating(t *testing.T) {
	s, f := &Step{Step: &step.Step{}, Verb: step.Delete}, newFindings()
	o := snapshot.Object{Origin: &snapshot.Origin{}, Object: &kube.Object{Resource: &kube.Secrets, DeletionTimestamp: new(metav1.Now())}}

	f.leave(s, target{Object: o}, blockedf(result.CauseGuard, "held"))
	f.leave(s, target{Object: o, with: "namespace"}, blockedf(result.CauseGuard, "held"))

	assert.True(t, f.objects[0].Terminating)
	assert.False(t, f.objects[1].Terminating)
}
