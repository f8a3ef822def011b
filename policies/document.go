package policies

import "github.com/fleetsweep/fleetsweep/policies/step"

// What a policy file starts with.
const (
	APIVersion = "fleetsweep.io/v1"
	Kind       = "Policy"
)

// MemberParameter is the parameter that every step of a file has: the name of the member.
const MemberParameter = "member"

// Document is a policy file.
type Document struct {
	// APIVersion is fleetsweep.io/v1.
	APIVersion string `json:"apiVersion"`
	// Kind is Policy.
	Kind     string   `json:"kind"`
	Metadata Metadata `json:"metadata"`
	Spec     Spec     `json:"spec"`
}

// Metadata identifies a policy.
type Metadata struct {
	// Name is what reports call the policy.
	Name string `json:"name"`
}

// Spec says what a policy does.
type Spec struct {
	// Description is one line for `policy show`.
	Description string `json:"description,omitempty"`
	// Members is a label selector. A member that it does not match is skipped.
	Members string `json:"members,omitempty"`
	// Backup says whether a run saves what it deletes and changes. The default is true.
	Backup *bool `json:"backup,omitempty"`
	// Parameters are set with --set, and used as ${name}, or as params.name in CEL.
	Parameters []Parameter `json:"parameters,omitempty"`
	// Steps are carried out in order. One that does not finish stops the member.
	Steps []Entry `json:"steps"`
}

// Entry is a step, or another policy's steps.
type Entry struct {
	step.Step `json:",inline"`
	// Include is a built-in policy, or a file relative to this one. Its eligibility applies too.
	Include string `json:"include,omitempty"`
	// Set gives the parameters of the included policy.
	Set map[string]string `json:"set,omitempty"`
}
