package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// State sums up a Sweep in one word.
// +kubebuilder:validation:Enum=Processing;Ready;Warning;Error;Deleting
type State string

// The states.
const (
	StateProcessing State = "Processing" // a run is under way
	StateReady      State = "Ready"      // the last run, if any, finished every member without force
	StateWarning    State = "Warning"    // it left members unfinished, or forced some
	StateError      State = "Error"      // the spec is invalid, or the last run could not be carried out
	StateDeleting   State = "Deleting"   // the run of a deleted Sweep is being stopped
)

// The types of a Sweep's conditions.
const (
	// ConditionReady is true when no run is under way, and the last one, if any, finished every member.
	ConditionReady = "Ready"
	// ConditionRunning is true while a run is under way.
	ConditionRunning = "Running"
	// ConditionBackup is true if runs save what they delete and change.
	ConditionBackup = "Backup"
)

// Trigger is what started a run.
type Trigger string

// The triggers.
const (
	TriggerSpec         Trigger = "spec"
	TriggerSchedule     Trigger = "schedule"
	TriggerRunRequest   Trigger = "run-request"
	TriggerRetryRequest Trigger = "retry-request"
	TriggerNotice       Trigger = "notice"
	TriggerRetries      Trigger = "retries"
)

// SweepStatus is what the controller remembers about a Sweep, besides the files on its volume.
type SweepStatus struct {
	State              State `json:"state,omitempty"`
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Policy is the name of the built-in policy, or "inline".
	Policy string `json:"policy,omitempty"`

	// NextRun is the next tick of the schedule or, without one, the end of the notice. Once it has passed, a run
	// starts as soon as it can.
	NextRun *metav1.Time `json:"nextRun,omitempty"`
	// NextRetry is when the unfinished members of the last run are tried again.
	NextRetry *metav1.Time `json:"nextRetry,omitempty"`
	// Handled is what the controller has acted on already.
	// +optional
	Handled Handled `json:"handled,omitzero"`

	// CurrentRun is the run that is under way, or that a restart has interrupted.
	CurrentRun *Run `json:"currentRun,omitempty"`
	// Progress counts the members that the current run takes up or, between runs, those of the last report.
	// +optional
	Progress Progress `json:"progress"`
	// LastRun is the last run that ended.
	LastRun *Run `json:"lastRun,omitempty"`
	// LastSuccess is when a run last ended with every member finished.
	LastSuccess *metav1.Time `json:"lastSuccess,omitempty"`

	// PendingUndo lists the webhook bypasses, of any run, that may still be in place. Each run in run mode tries to
	// put them back.
	PendingUndo []PendingUndo `json:"pendingUndo,omitempty"`
	// Orphans counts the objects in the Sweep's OrphanRecords.
	// +optional
	Orphans int32 `json:"orphans"`

	Tally `json:",inline"`
}

// Progress counts members.
type Progress struct {
	// Remaining members have no outcome yet.
	Remaining  int32 `json:"remaining"`
	Finished   int32 `json:"finished"`
	Unfinished int32 `json:"unfinished"`
	Forced     int32 `json:"forced"`
}

// PendingUndo names a member, and the report that holds its bypass.
type PendingUndo struct {
	Cluster string `json:"cluster"`
	Report  string `json:"report"`
}

// Handled holds the last value of each thing that starts a run.
type Handled struct {
	// Generation is that of the spec with which the last fresh run started.
	Generation int64 `json:"generation,omitempty"`
	// Schedule is the schedule and time zone that nextRun comes from.
	Schedule string `json:"schedule,omitempty"`
	// Notice is the generation for which a Sweep without a schedule has run again, when its notice had ended.
	Notice int64 `json:"notice,omitempty"`
	// Run and Retry are values of the annotations fleetsweep.io/run and fleetsweep.io/retry.
	Run   string `json:"run,omitempty"`
	Retry string `json:"retry,omitempty"`
}

// Run is one run of a Sweep.
type Run struct {
	// Number counts a Sweep's runs from 1.
	Number  int64   `json:"number"`
	Trigger Trigger `json:"trigger"`
	// Request is the value of the annotation, or the name of the SweepRetry, that asked for the run.
	Request string `json:"request,omitempty"`
	// RequestUID, Reason, Wait and Exclude are those of the SweepRetry.
	RequestUID types.UID      `json:"requestUID,omitempty"`
	Reason     string         `json:"reason,omitempty"`
	Wait       *step.Duration `json:"wait,omitempty"`
	Exclude    []string       `json:"exclude,omitempty"`

	Generation int64 `json:"generation"`
	Mode       Mode  `json:"mode"`
	Force      bool  `json:"force,omitempty"`
	// Retry counts the retries that spec.retries has started since the last fresh run.
	Retry int32 `json:"retry,omitempty"`
	// Restarts counts how often the run was resumed after a restart of the controller.
	Restarts int32 `json:"restarts,omitempty"`

	// Report is the name of the run's report, in the Sweep's folder on the controller's volume. If the run has ended without
	// one, it is the report that the run was to continue, if any.
	Report string `json:"report,omitempty"`
	// Continues is the name of the report that the run retries or finishes.
	Continues string `json:"continues,omitempty"`
	// Clusters are the members that a retry was asked for.
	Clusters []string `json:"clusters,omitempty"`

	Started  metav1.Time  `json:"started"`
	Finished *metav1.Time `json:"finished,omitempty"`
	// Stopped says what ended the run early.
	Stopped result.Cause `json:"stopped,omitempty"`
	// Error says why the run could not be carried out.
	Error string `json:"error,omitempty"`
}

// Tally counts the members of the last run's report.
type Tally struct {
	// Summary counts members by outcome.
	Summary map[result.Outcome]int32 `json:"summary,omitempty"`
	// +optional
	Finished int32 `json:"finished"`
	// +optional
	Unfinished int32 `json:"unfinished"`
	// Forced counts the members, finished or not, on which finalizers were forced.
	// +optional
	Forced int32 `json:"forced"`
	// NeedUndo counts the members on which a webhook bypass, of this run or an earlier one, may still be in place.
	NeedUndo int32 `json:"needUndo,omitempty"`
	// UnfinishedClusters are the first unfinished members, worst first. The report has them all.
	UnfinishedClusters []UnfinishedCluster `json:"unfinishedClusters,omitempty"`
	// New counts the members that the run before did not select, and NewClusters names the first of them.
	New         int32    `json:"new,omitempty"`
	NewClusters []string `json:"newClusters,omitempty"`
	// UnderNotice counts the members that were only planned, and NoticeEnds is when the last of their notices ends.
	UnderNotice int32        `json:"underNotice,omitempty"`
	NoticeEnds  *metav1.Time `json:"noticeEnds,omitempty"`
}

// UnfinishedCluster says why a member did not finish.
type UnfinishedCluster struct {
	Name    string         `json:"name"`
	Outcome result.Outcome `json:"outcome"`
	Reason  result.Cause   `json:"reason,omitempty"`
	Message string         `json:"message,omitempty"`
}
