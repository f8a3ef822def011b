package result

// State is where a member stands in a run.
type State string

// The states.
const (
	Queued  State = "queued"
	Working State = "working"
	Waiting State = "waiting"
	Settled State = "settled"
)

// Progress is a member's latest state, for display. Each member that a run takes up is first Queued, and
// last Settled. Progress is not journaled, and whoever receives it must not block.
type Progress struct {
	Cluster string
	State   State
	Step    string
	// Left is how many objects the step still has to see off.
	Left int
	// WaitingFor names one of them, and what holds it.
	WaitingFor string
	// Result is set when the member is Settled. It must not be changed.
	Result *Cluster
}
