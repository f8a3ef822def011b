package step

import (
	"time"

	"github.com/fleetsweep/fleetsweep/internal/duration"
)

// Duration is a time.Duration that is written as text, with days and weeks too: 90s, 36h, 7d, 2w.
// +kubebuilder:object:generate=false
type Duration = duration.Duration

// NewDuration returns d for an optional field.
func NewDuration(d time.Duration) *Duration { return &Duration{Duration: d} }

// ParseDuration reads a duration that is not negative.
func ParseDuration(s string) (time.Duration, error) { return duration.Parse(s) }
