package result

// The actions of a create step.
const (
	ActionCreated   Action = "created"   // the object was made; the UID is empty until the server has answered
	ActionSucceeded Action = "succeeded" // it has done its work
	ActionFailed    Action = "failed"    // it is a Job or a Pod, and has failed
)

// Why a create step does not finish.
const (
	CauseNotCreated Cause = "not-created"
	CauseJobFailed  Cause = "job-failed"
	CauseJobRunning Cause = "job-running"
)

// IsCreation reports whether the action is one of a create step.
func (a Action) IsCreation() bool {
	return a == ActionCreated || a == ActionSucceeded || a == ActionFailed
}
