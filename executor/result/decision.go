package result

import "time"

// Action is what a decision did about an object or a webhook.
type Action string

// The actions.
const (
	ActionForced   Action = "forced"   // finalizers were taken off a terminating object
	ActionWithheld Action = "withheld" // force was off, or the rules forbid it
	ActionReleased Action = "released" // a release step took finalizers off
	ActionMarked   Action = "marked"   // a mark step set labels or annotations
	ActionUnseen   Action = "unseen"   // it went between two runs, so it is unknown whether it was forced
	ActionBypassed Action = "bypassed" // a dead webhook was bypassed for this identity
)

// Decision records one change to an object, or one refusal of force. It is on disk before its write is sent.
type Decision struct {
	Ref
	Action Action `json:"action"`
	// Confirmed says that the server acknowledged the write. Otherwise it may or may not have happened.
	Confirmed  bool     `json:"confirmed"`
	Reason     string   `json:"reason"`
	Finalizers []string `json:"finalizers,omitempty"`
	// Forceable is set on a withheld decision where only --force, or a real run, was missing.
	Forceable bool `json:"forceable,omitempty"`
	// LeftBehind identifies what lives on outside the cluster or, if withheld, what would.
	LeftBehind map[string]string `json:"leftBehind,omitempty"`
	// Bypass is set where the action is bypassed. The decision's object is the webhook configuration.
	Bypass *Bypass `json:"bypass,omitempty"`

	Step string    `json:"step,omitempty"`
	Run  string    `json:"run,omitempty"`
	Time time.Time `json:"time,omitzero"`
}

// Bypass is what it takes to put a webhook back.
type Bypass struct {
	Webhook string `json:"webhook"`
	// Condition is the name of the matchConditions entry that was added.
	Condition string `json:"condition"`
	Restored  bool   `json:"restored"`
}

// NeedsUndo reports whether the decision is a bypass that may still be in place.
func (d Decision) NeedsUndo() bool { return d.Bypass != nil && !d.Bypass.Restored }
