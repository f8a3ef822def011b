// Package duration is a length of time as policies, selections and reports write it.
package duration

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var weeksAndDays = regexp.MustCompile(`^(?:(\d{1,3})w)?(?:(\d{1,4})d)?(\d[^-+]*)?$`)

// Duration is a time.Duration that is written as text, with days and weeks too: 90s, 36h, 7d, 2w.
// +kubebuilder:validation:Type=string
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,3}w)?([0-9]{1,4}d)?([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))*)$`
// +kubebuilder:validation:MinLength=1
type Duration struct {
	time.Duration `json:"-"`
}

// Parse reads a duration that is not negative.
func Parse(s string) (time.Duration, error) {
	invalid := fmt.Errorf("%q is not a duration: write it like 90s, 30m, 36h, 7d or 2w", s)
	parts := weeksAndDays.FindStringSubmatch(s)
	if s == "" || parts == nil {
		return 0, invalid
	}
	weeks, _ := strconv.Atoi(parts[1])
	days, _ := strconv.Atoi(parts[2])
	rest, err := time.ParseDuration(cmp.Or(parts[3], "0"))
	total := time.Duration(7*weeks+days)*day + rest
	if err != nil || total < 0 {
		return 0, invalid
	}
	return total, nil
}

// Or returns the duration, or fallback if d is nil.
func (d *Duration) Or(fallback time.Duration) time.Duration {
	if d == nil {
		return fallback
	}
	return d.Duration
}

var withoutZeros = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func (d Duration) String() string {
	if days := d.Duration / day; days > 0 && days < 10000 && d.Duration%day == 0 {
		return fmt.Sprintf("%dd", int(days))
	}
	return withoutZeros.Replace(d.Duration.String())
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// MarshalJSON implements json.Marshaler, the only one that Kubernetes' converters look for.
func (d Duration) MarshalJSON() ([]byte, error) { return strconv.AppendQuote(nil, d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = Parse(string(text))
	return err
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Duration) UnmarshalJSON(data []byte) error {
	return d.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}
