package step

// Consequence is what happens to a target that a guard holds.
// +kubebuilder:validation:Enum=block;keep;skip
type Consequence string

// The consequences.
const (
	// Block leaves the target, and stops the member as blocked.
	Block Consequence = "block"
	// Keep leaves the target, and reports it as kept.
	Keep Consequence = "keep"
	// Skip leaves the target as if it had not been selected.
	Skip Consequence = "skip"
)

// Guard holds a step's targets back while other objects exist. An error in judging it blocks.
// +kubebuilder:object:generate=true
type Guard struct {
	// Exists selects the other objects.
	Exists Target `json:"exists"`
	// Match is a CEL condition on `object` (a target) and `other`. Without it, any other object holds
	// every target.
	Match string `json:"match,omitempty"`
	// Kept counts only what has a keep mark, among the other objects and all that would be deleted with them.
	Kept bool `json:"kept,omitempty"`
	// Then is what happens to a target that is held. The default is block.
	Then Consequence `json:"then,omitempty"`
	// Wait is how long the other objects may take to go before Then applies.
	Wait *Duration `json:"wait,omitempty"`
	// On is the cluster to look at. The default is the step's.
	On Side `json:"on,omitempty"`
	// Via looks, read-only, at the cluster that a kubeconfig Secret points to. The Secret is read On.
	Via *SecretKey `json:"via,omitempty"`
	// Controller says that Exists selects the controller of the step's finalizers. Once it is gone,
	// releasing a terminating object is not force.
	Controller bool `json:"controller,omitempty"`
	// ExceptTerminating lets through the targets that are terminating already.
	ExceptTerminating bool `json:"exceptTerminating,omitempty"`
	// Optional says that the resource's name is right, even on a cluster that lacks it and serves a similar one.
	// Without it, such a guard blocks, since the name may be a mistake.
	Optional bool `json:"optional,omitempty"`
	// Advice is the next step to give the user when the guard holds.
	Advice string `json:"advice,omitempty"`
}

// SecretKey names one key of a Secret.
type SecretKey struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Key is kubeconfig by default.
	Key string `json:"key,omitempty"`
}
