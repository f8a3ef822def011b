package controller

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

const fieldOwner = "fleetsweep-hub"

// The reasons of conditions and events.
const (
	reasonScheduled   = "Scheduled"
	reasonSuspended   = "Suspended"
	reasonRunning     = "Running"
	reasonIdle        = "Idle"
	reasonDeleting    = "Deleting"
	reasonInvalidSpec = "InvalidSpec"
	reasonFailed      = "Failed"
	reasonUnfinished  = "Unfinished"
	reasonUndoPending = "UndoPending"
	reasonForced      = "Forced"
	reasonFinished    = "Finished"
	reasonNotStored   = "NotStored"
	reasonNewMembers  = "NewMembers"
)

// sweepState is a state with the Ready condition that goes with it.
type sweepState struct {
	state           v1.State
	ready           metav1.ConditionStatus
	reason, message string
}

func stateAfterRun(status *v1.SweepStatus) sweepState {
	switch message := describe(status); {
	case status.LastRun.Error != "":
		return sweepState{v1.StateError, metav1.ConditionFalse, reasonFailed, message}
	case status.Unfinished > 0:
		return sweepState{v1.StateWarning, metav1.ConditionFalse, reasonUnfinished, message}
	case status.NeedUndo > 0:
		return sweepState{v1.StateWarning, metav1.ConditionFalse, reasonUndoPending, message + ". " + describeUndo(status)}
	case status.Forced > 0:
		return sweepState{v1.StateWarning, metav1.ConditionTrue, reasonForced, message}
	default:
		return sweepState{v1.StateReady, metav1.ConditionTrue, reasonFinished, message}
	}
}

func stateOf(sweep *v1.Sweep, invalid error) sweepState {
	switch status := &sweep.Status; {
	case !sweep.DeletionTimestamp.IsZero():
		return sweepState{v1.StateDeleting, metav1.ConditionFalse, reasonDeleting, "Stopping the run"}
	case invalid != nil:
		return sweepState{v1.StateError, metav1.ConditionFalse, reasonInvalidSpec, inSweepTerms(invalid.Error())}
	case status.CurrentRun != nil:
		return sweepState{v1.StateProcessing, metav1.ConditionUnknown, reasonRunning, underWay(status.CurrentRun)}
	case status.LastRun != nil:
		return stateAfterRun(status)
	case sweep.Spec.Suspend:
		return sweepState{v1.StateReady, metav1.ConditionTrue, reasonSuspended, "Suspended before the first run"}
	default:
		return sweepState{v1.StateReady, metav1.ConditionTrue, reasonScheduled, "Waiting for the first tick"}
	}
}

func underWay(run *v1.Run) string {
	return sentences(fmt.Sprintf("Run %d (%s mode) is under way; its trigger is %s", run.Number, run.Mode, run.Trigger),
		oneLine(describeRequest(run, maxListed)))
}

// setState derives the state and the conditions from the rest of the status.
func setState(sweep *v1.Sweep, invalid error) {
	status, v := &sweep.Status, stateOf(sweep, invalid)
	status.State, status.ObservedGeneration, status.Policy = v.state, sweep.Generation, cmp.Or(sweep.Spec.Policy.Name, inlinePolicy)
	if status.CurrentRun == nil {
		status.Progress = v1.Progress{Finished: status.Finished, Unfinished: status.Unfinished, Forced: status.Forced}
	}

	running := metav1.Condition{Status: metav1.ConditionFalse, Reason: reasonIdle}
	if status.CurrentRun != nil {
		running = metav1.Condition{Status: metav1.ConditionTrue, Reason: reasonRunning, Message: underWay(status.CurrentRun)}
	} else if sweep.Spec.Suspend {
		running.Reason = reasonSuspended
	}
	running.Type, running.ObservedGeneration = v1.ConditionRunning, sweep.Generation
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: v1.ConditionReady, Status: v.ready, Reason: v.reason, Message: v.message, ObservedGeneration: sweep.Generation,
	})
	meta.SetStatusCondition(&status.Conditions, running)
}

// applyStatus fails if the Sweep has changed since it was read, so no run starts on a spec that is out of date.
func applyStatus(ctx context.Context, c client.Client, sweep *v1.Sweep) error {
	status, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&sweep.Status)
	if err != nil {
		return err
	}
	applied := &unstructured.Unstructured{Object: map[string]any{"status": status}}
	applied.SetGroupVersionKind(v1.GroupVersion.WithKind(v1.Kind))
	applied.SetNamespace(sweep.Namespace)
	applied.SetName(sweep.Name)
	applied.SetResourceVersion(sweep.ResourceVersion)
	if err := c.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner(fieldOwner), client.ForceOwnership); err != nil {
		return fmt.Errorf("apply the status: %w", err)
	}
	sweep.ResourceVersion = applied.GetResourceVersion()
	return nil
}
