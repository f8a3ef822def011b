package controller

import (
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const everyHour = 1<<24 - 1

// schedule is a cron schedule in a time zone.
type schedule struct {
	// text identifies the schedule and its zone.
	text  string
	ticks cron.Schedule
	zone  *time.Location
}

func parseSchedule(text, zoneName string) (*schedule, error) {
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		return nil, fmt.Errorf("spec.timeZone: %q is not a time zone that the controller knows", zoneName)
	}
	const asInACronJob = cron.DowOrDom | cron.LenientSteps | cron.DowStepToSaturday | cron.EveryRoundUp
	parser := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | asInACronJob)
	ticks, err := parser.WithMinEveryInterval(time.Second).WithMaxSearchYears(8).Parse(text)
	if err != nil {
		return nil, fmt.Errorf("spec.schedule: %w", err)
	}
	s := &schedule{text: strings.TrimSpace(text + " " + zoneName), ticks: ticks, zone: zone}
	if s.next(time.Unix(0, 0)).IsZero() {
		return nil, fmt.Errorf("spec.schedule: %q never comes", text)
	}
	return s, nil
}

// next returns the first tick after t. When the clocks go back, a schedule that names its hours does not tick again
// in the hour that is repeated. When they go forward, a tick in the hour that is skipped comes an hour later.
func (s *schedule) next(t time.Time) time.Time {
	t = s.ticks.Next(t.In(s.zone))
	if spec, ok := s.ticks.(*cron.SpecSchedule); ok && spec.Hour&everyHour != everyHour {
		for isRepeated(t) {
			t = s.ticks.Next(t)
		}
	}
	return t
}

// isRepeated reports whether the wall clock has shown t's time before.
func isRepeated(t time.Time) bool {
	change, _ := t.ZoneBounds()
	_, before := change.Add(-time.Second).Zone()
	_, after := t.Zone()
	return before > after && t.Sub(change) < time.Duration(before-after)*time.Second
}
