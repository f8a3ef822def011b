package inventory

import "github.com/fleetsweep/fleetsweep/policies/step"

// Selection chooses members. It needs one of Selector, Names and All, and its parts intersect.
type Selection struct {
	Selector  string         `json:"selector,omitempty"`
	Names     []string       `json:"names,omitempty"`
	All       bool           `json:"all,omitempty"`
	Exclude   []string       `json:"exclude,omitempty"`
	OlderThan *step.Duration `json:"olderThan,omitempty"`
	Shard     *Shard         `json:"shard,omitempty"`
}

// Shard is one of Count parts of a fleet. Index counts from 0.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}
