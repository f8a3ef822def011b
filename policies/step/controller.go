package step

// The types in this file say what a policy knows about the controller of its targets.

// Orphan describes targets whose controller lets them go, and leaves what they stand for. They are listed as left
// behind, with the fields under the step's Record.
type Orphan struct {
	// Where is a CEL condition on `object`, the target, just before it is deleted.
	Where string `json:"where"`
	// Reason says where it lives on, and why.
	Reason string `json:"reason"`
}

// Remainder is a set of objects to look for once every step is done. Those that exist are listed as left behind.
// +kubebuilder:object:generate=true
type Remainder struct {
	// Objects selects them.
	Objects Target `json:"objects"`
	// On is the cluster that has them. The default is the step's.
	On Side `json:"on,omitempty"`
	// IfForced looks for them only if something was forced.
	IfForced bool `json:"ifForced,omitempty"`
	// Reason says why they stay.
	Reason string `json:"reason"`
}
