package builtin

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	janitorTTL         = "janitor/ttl"
	janitorExpires     = "janitor/expires"
	kyvernoTTL         = "cleanup.kyverno.io/ttl"
	kyvernoPropagation = "cleanup.kyverno.io/propagation-policy"
)

// ttlMark is one way to say when an object expires.
type ttlMark struct {
	key string
	// label and annotation say where its tool reads it.
	label, annotation bool
	// takesSpan says that its value may count from a start.
	takesSpan bool
	expiry    func(value string, start time.Time) (time.Time, error)
}

var ttlMarks = []ttlMark{
	{key: expiresKey, label: true, annotation: true, expiry: func(value string, _ time.Time) (time.Time, error) { return policies.ParseExpiry(value) }},
	{key: janitorTTL, annotation: true, takesSpan: true, expiry: janitorTTLExpiry},
	{key: janitorExpires, annotation: true, expiry: janitorDateExpiry},
	{key: kyvernoTTL, label: true, takesSpan: true, expiry: kyvernoExpiry},
}

// ttlValue is a mark as an object carries it.
type ttlValue struct {
	key, value string
	// mistake is set if the mark's tool would not see it, and says how to correct that.
	mistake string
}

// find returns the mark from the object's labels and annotations, in any letter case.
func (m ttlMark) find(o metav1.Object) (found []ttlValue) {
	collect := func(set map[string]string, isRead bool, mistake string) {
		for key, value := range set {
			if len(key) != len(m.key) || !strings.EqualFold(key, m.key) {
				continue
			}
			v := ttlValue{key: key, value: value}
			if !isRead {
				v.mistake = key + mistake
			} else if key != m.key {
				v.mistake = key + " is read only as " + m.key
			}
			found = append(found, v)
		}
	}
	collect(o.GetLabels(), m.label, " is read only as an annotation, not as a label")
	collect(o.GetAnnotations(), m.annotation, " is read only as a label, not as an annotation")
	return found
}

var (
	ttlNever = time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)

	janitorSpan = regexp.MustCompile(`^\d+[smhdw]$`)
	kyvernoSpan = regexp.MustCompile(`^(?:0|(?:\d*\.?\d+[a-z]+)+)$`)
	ttlTerm     = regexp.MustCompile(`([\d.]+)([a-z]+)`)
	ttlUnits    = map[time.Duration]string{
		time.Nanosecond:    "ns nano nanos nanosecond nanoseconds",
		time.Microsecond:   "us micro micros microsecond microseconds",
		time.Millisecond:   "ms milli millis millisecond milliseconds",
		time.Second:        "s sec secs second seconds",
		time.Minute:        "m min mins minute minutes",
		time.Hour:          "h hr hrs hour hours",
		24 * time.Hour:     "d day days",
		7 * 24 * time.Hour: "w wk wks week weeks",
	}
)

func janitorTTLExpiry(value string, start time.Time) (time.Time, error) {
	if strings.EqualFold(value, "forever") {
		return ttlNever, nil
	}
	expiry, ok := ttlAfter(start, value)
	switch {
	case !ok || !janitorSpan.MatchString(value):
		return time.Time{}, fmt.Errorf("%.64q is not a span like 60s, 5m, 8h, 7d or 2w, or forever", value)
	case expiry.Equal(start):
		return ttlNever, nil // kube-janitor takes zero for no limit
	default:
		return expiry, nil
	}
}

func janitorDateExpiry(value string, _ time.Time) (time.Time, error) {
	if at, ok := parseTime(value, "2006-1-2T15:4:5Z", "2006-1-2T15:4", "2006-1-2"); ok {
		return at, nil
	}
	return time.Time{}, fmt.Errorf("%.64q is not a time like 2030-01-31, 2030-01-31T18:00 or 2030-01-31T18:00:00Z", value)
}

func kyvernoExpiry(value string, start time.Time) (time.Time, error) {
	if expiry, ok := ttlAfter(start, value); ok && kyvernoSpan.MatchString(value) {
		return expiry, nil
	}
	if at, ok := parseTime(value, step.LabelTime, time.DateOnly); ok {
		return at, nil
	}
	return time.Time{}, fmt.Errorf("%.64q is not a span like 90m or 2d, or a time like 2030-01-31 or 2030-01-31T180000Z", value)
}

// ttlAfter adds the terms of a span such as 1d12h to a time. A span of centuries never ends.
func ttlAfter(start time.Time, span string) (time.Time, bool) {
	var total float64
	for _, term := range ttlTerm.FindAllStringSubmatch(span, -1) {
		count, err := strconv.ParseFloat(term[1], 64)
		unit := ttlUnit(term[2])
		if err != nil || unit == 0 {
			return time.Time{}, false
		}
		total += count * float64(unit)
	}
	if total >= math.MaxInt64 {
		return ttlNever, true
	}
	return start.Add(time.Duration(total)), true
}

func ttlUnit(name string) time.Duration {
	for unit, names := range ttlUnits {
		if strings.Contains(" "+names+" ", " "+name+" ") {
			return unit
		}
	}
	return 0
}

func parseTime(value string, layouts ...string) (time.Time, bool) {
	for _, layout := range layouts {
		if at, err := time.Parse(layout, value); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
