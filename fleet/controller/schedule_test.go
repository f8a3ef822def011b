package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed
}

func TestScheduleTicks(t *testing.T) {
	for _, tc := range []struct {
		name, schedule, zone, from string
		want                       []string
	}{
		{"UTC is the default", "0 2 * * *", "", "2027-01-01T05:00:00+09:00", []string{"2027-01-01T02:00:00Z", "2027-01-02T02:00:00Z"}},
		{
			"a skipped hour still has its tick", "30 2 * * *", "Europe/Berlin", "2027-03-27T00:00:00Z",
			[]string{"2027-03-27T02:30:00+01:00", "2027-03-28T03:30:00+02:00", "2027-03-29T02:30:00+02:00"},
		},
		{
			"a repeated hour has its tick once", "30 2 * * *", "Europe/Berlin", "2027-10-30T00:00:00Z",
			[]string{"2027-10-30T02:30:00+02:00", "2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"},
		},
		{
			"a repeated hour has its tick once, west of UTC too", "0 1 * * *", "America/New_York", "2027-11-07T00:00:00Z",
			[]string{"2027-11-07T01:00:00-04:00", "2027-11-08T01:00:00-05:00"},
		},
		{
			"an hourly schedule goes on through a repeated hour", "0 * * * *", "Europe/Berlin", "2027-10-31T01:30:00+02:00",
			[]string{"2027-10-31T02:00:00+02:00", "2027-10-31T02:00:00+01:00", "2027-10-31T03:00:00+01:00"},
		},
		{"either day field is enough", "0 0 13 * fri", "", "2027-01-07T00:00:00Z", []string{"2027-01-08T00:00:00Z", "2027-01-13T00:00:00Z"}},
		{"a leap day", "0 0 29 2 *", "", "2027-01-01T00:00:00Z", []string{"2028-02-29T00:00:00Z", "2032-02-29T00:00:00Z"}},
		{"a step as long as a day", "0 */24 * * *", "", "2027-01-01T05:00:00Z", []string{"2027-01-02T00:00:00Z", "2027-01-03T00:00:00Z"}},
		{"a step as long as an hour", "*/60 * * * *", "", "2027-01-01T05:00:00Z", []string{"2027-01-01T06:00:00Z", "2027-01-01T07:00:00Z"}},
		{"a step longer than its range", "5-10/120 * * * *", "", "2027-01-01T05:00:00Z", []string{"2027-01-01T05:05:00Z", "2027-01-01T06:05:00Z"}},
		{"the week ends on Saturday", "0 0 * * 5/2", "", "2027-01-01T05:00:00Z", []string{"2027-01-08T00:00:00Z", "2027-01-15T00:00:00Z"}},
		{"tabs and spaces", " 0\t2 * * * ", "", "2027-01-01T05:00:00Z", []string{"2027-01-02T02:00:00Z"}},
		{"an interval below a second", "@every 10ms", "", "2027-01-01T00:00:00Z", []string{"2027-01-01T00:00:01Z"}},
		{"an interval", "@every 90m", "", "2027-01-01T00:00:00Z", []string{"2027-01-01T01:30:00Z", "2027-01-01T03:00:00Z"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s, err := parseSchedule(tc.schedule, tc.zone)
			require.NoError(t, err)
			tick := at(t, tc.from)
			for _, want := range tc.want {
				tick = s.next(tick)
				assert.Equal(t, want, tick.Format(time.RFC3339))
			}
		})
	}
}

func TestBadSchedulesAreRefused(t *testing.T) {
	for _, tc := range [][3]string{
		{"0 0 30 2 *", "", "never comes"},
		{"0 2 * *", "", "spec.schedule"},
		{"*/0 * * * *", "", "spec.schedule"},
		{"@daily", "Europe/Atlantis", "spec.timeZone"},
	} {
		_, err := parseSchedule(tc[0], tc[1])
		assert.ErrorContains(t, err, tc[2])
	}
}
