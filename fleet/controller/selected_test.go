package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory"
)

func TestANoticeCountsFromTheFirstOfAnUnbrokenRowOfRuns(t *testing.T) {
	var s selected
	monday := at(t, "2027-01-04T02:00:00Z")
	tuesday := monday.Add(day)
	member := func(name string, entry types.UID, outcome result.Outcome) result.Cluster {
		return result.Cluster{Name: name, EntryUID: entry, Outcome: outcome, NoticeUntil: tuesday}
	}
	until := func(name string, entry types.UID) time.Time {
		return s.noticeUntil(day, tuesday)(inventory.Member{Name: name, Record: &inventory.Record{UID: entry}})
	}

	first := reportOf(member("a", "1", result.Planned), member("b", "2", result.Planned), member("c", "", result.Skipped))
	for range 2 { // A restart repeats the update.
		assert.Equal(t, []string{"a", "b"}, s.update(first, 1, monday.Add(900*time.Millisecond)))
	}
	assert.Equal(t, tuesday, until("a", "1"))
	assert.Equal(t, tuesday.Add(day), until("a", "9"), "another cluster of that name")
	assert.Equal(t, tuesday.Add(day), until("c", "3"), "a skipped member was not announced")

	assert.Empty(t, s.update(reportOf(member("a", "", result.Pending)), 2, tuesday))
	assert.Equal(t, tuesday, until("a", "1"))
	assert.Equal(t, tuesday.Add(day), until("b", "2"), "it was not selected for a night")

	s.update(reportOf(result.Cluster{Name: "swept", Outcome: result.Deleted}, result.Cluster{Name: "down", Outcome: result.Unreachable}), 3, tuesday)
	assert.Zero(t, until("swept", "4"), "a run without notice has acted on it already")
	assert.Equal(t, tuesday.Add(day), until("down", "5"))
}
