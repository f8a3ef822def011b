package v1

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Mode says whether a Sweep only looks, or acts.
// +kubebuilder:validation:Enum=plan;run
type Mode string

// The modes.
const (
	ModePlan Mode = "plan"
	ModeRun  Mode = "run"
)

// SweepSpec says what to remove, from which members, and when.
//
// +kubebuilder:validation:XValidation:rule="has(self.selector) || has(self.clusters) || has(self.all) && self.all",message="choose the members by selector or clusters, or say all: true"
// +kubebuilder:validation:XValidation:rule="self.mode != 'run' || has(self.maxClusters)",message="mode: run needs maxClusters, the most members that one run may take up"
// +kubebuilder:validation:XValidation:rule="!has(self.timeZone) || has(self.schedule)",message="timeZone goes with schedule"
// +kubebuilder:validation:XValidation:rule="self.from == 'secrets' || !has(self.secretSelector) && !has(self.secretKey)",message="secretSelector and secretKey go with from: secrets"
type SweepSpec struct {
	// Policy says what to remove.
	Policy Policy `json:"policy"`
	// Mode is plan, which writes nothing to any member, or run.
	// +kubebuilder:default=plan
	Mode Mode `json:"mode,omitempty"`

	// From is the layout of the inventory.
	// +kubebuilder:validation:Enum=secrets;kyma;capi;argocd
	// +kubebuilder:default=secrets
	From string `json:"from,omitempty"`
	// InventoryNamespaces are the namespaces in which the inventory is read, and members are then named namespace/name.
	// The controller must allow each but its own. The default is the Sweep's namespace, with plain names.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	InventoryNamespaces []string `json:"inventoryNamespaces,omitempty"`
	// SecretSelector selects the members' Secrets. The default is fleetsweep.io/member=true.
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`\S`
	SecretSelector string `json:"secretSelector,omitempty"`
	// SecretKey is the key of the kubeconfig in those Secrets. The default is kubeconfig.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	SecretKey string `json:"secretKey,omitempty"`

	// Selector chooses members by their labels.
	// +kubebuilder:validation:MaxLength=1024
	Selector string `json:"selector,omitempty"`
	// Clusters chooses members by name. A name that matches no member is an error.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:Pattern=`\S`
	Clusters []string `json:"clusters,omitempty"`
	// All chooses every member.
	All bool `json:"all,omitempty"`
	// Exclude names members to leave out.
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:Pattern=`\S`
	Exclude []string `json:"exclude,omitempty"`
	// OlderThan leaves out younger members.
	OlderThan *step.Duration `json:"olderThan,omitempty"`

	// Schedule is five cron fields, a word such as @daily, or "@every 6h". Without it, the Sweep runs once for each
	// generation.
	// +kubebuilder:validation:MaxLength=256
	Schedule string `json:"schedule,omitempty"`
	// TimeZone is that of the schedule, such as Europe/Berlin. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-+_/A-Za-z0-9]*$`
	// +kubebuilder:validation:XValidation:rule="self != 'Local' && timestamp(0).getHours(self) >= 0",message="name a time zone, such as Europe/Berlin"
	TimeZone string `json:"timeZone,omitempty"`
	// Suspend stops the run that is under way, and starts no other.
	Suspend bool `json:"suspend,omitempty"`

	// Notice is how long a newly selected member is only planned and announced, before a run may change it.
	Notice *step.Duration `json:"notice,omitempty"`
	// MaxClusters refuses a run that selects more members. It is required in run mode.
	// +kubebuilder:validation:Minimum=1
	MaxClusters int32 `json:"maxClusters,omitempty"`
	// MaxObjects blocks a member that has more objects to remove.
	// +kubebuilder:validation:Minimum=1
	MaxObjects int32 `json:"maxObjects,omitempty"`
	// Waves are cumulative shares of the members, such as "1,10%,100%". Each ends before the next starts, and one
	// in which no changed member finishes stops the run.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]{0,8}|([1-9][0-9]?|100)%)(, *([1-9][0-9]{0,8}|([1-9][0-9]?|100)%))*$`
	Waves string `json:"waves,omitempty"`
	// MaxFailures stops a run once this many members, or this percentage, were changed and did not finish.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=4
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self > 0 : self.matches('^([1-9][0-9]?|100)%$')",message="give a number above 0, or a percentage such as 5%"
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`
	// Timeout bounds a whole run.
	Timeout *step.Duration `json:"timeout,omitempty"`

	// Wait overrides each step's wait.
	Wait *step.Duration `json:"wait,omitempty"`
	// Force lets the policy's force rules act once the wait is over.
	Force bool `json:"force,omitempty"`
	// Backup says whether a run saves what it deletes and changes. The default is the policy's. It takes a controller
	// that has a public key.
	Backup *bool `json:"backup,omitempty"`

	// Retries is how often the unfinished members of a run are tried again.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=20
	Retries int32 `json:"retries,omitempty"`
	// RetryInterval is the pause before the first retry, by default 1m. It doubles each time, up to an hour.
	RetryInterval *step.Duration `json:"retryInterval,omitempty"`
	// History is how many reports to keep. One with a webhook bypass that may still be in place is always kept,
	// and what force left behind stays in OrphanRecords.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000
	// +kubebuilder:default=30
	History int32 `json:"history,omitempty"`
	// Notify posts a summary of each run to a webhook.
	Notify *Notify `json:"notify,omitempty"`
}

// Policy is a built-in policy with its parameters, or a list of steps.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.steps)",message="give either the name of a built-in policy, or steps"
// +kubebuilder:validation:XValidation:rule="!has(self.set) || has(self.name)",message="set goes with name"
type Policy struct {
	// Name is a built-in policy that needs neither a file nor cluster-scoped objects of the hub.
	// +kubebuilder:validation:Enum=btp-cleanup;flux-uninstall;helm-uninstall;ocm-unjoin;trial-decommission;ttl-objects;vendor-cleanup
	Name string `json:"name,omitempty"`
	// Set fills its parameters. Values are strings, so quote "true" and numbers.
	// +kubebuilder:validation:MaxProperties=64
	Set map[string]string `json:"set,omitempty"`
	// Steps are as in a policy file, without parameters and includes.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=name
	Steps []step.Step `json:"steps,omitempty"`
}

// NotifyFormat is the form of a notification's body.
// +kubebuilder:validation:Enum=json;slack
type NotifyFormat string

// The formats.
const (
	NotifyJSON  NotifyFormat = "json"
	NotifySlack NotifyFormat = "slack"
)

// Notify describes a webhook.
type Notify struct {
	// SecretRef names the key, in a Secret of the Sweep's namespace, that holds the webhook's URL.
	SecretRef SecretRef `json:"secretRef"`
	// Format is json, or slack for an incoming webhook of Slack.
	// +kubebuilder:default=json
	Format NotifyFormat `json:"format,omitempty"`
	// OnlyProblems leaves out the runs that end in the state Ready, unless a member is under notice.
	OnlyProblems bool `json:"onlyProblems,omitempty"`
}

// SecretRef names one key of a Secret in the Sweep's namespace.
type SecretRef struct {
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	// +kubebuilder:default=url
	Key string `json:"key,omitempty"`
}
