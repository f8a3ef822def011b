package builtin

import (
	"fmt"
	"slices"

	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// The steps may be carried out long after they were made, by apply or retry. These guards block them once they would
// be made differently.

// revisionGuards block once a release has a revision that the steps were not made from.
func (on *helmOnMember) revisionGuards() (guards []step.Guard) {
	for _, release := range on.releases {
		newer := within(release.Namespace, targetOf(*release.records[0].Resource))
		newer.Selector = fmt.Sprintf("owner=helm,name=%s,version>%d", release.Name, revisionOf(release.records[0]))
		guards = append(guards, step.Guard{Exists: newer, Advice: "the release has changed since its objects were looked up: start a new run"})
	}
	return guards
}

// markedRecordGuards block once a record has a keep mark, which keeps the whole release.
func (on *helmOnMember) markedRecordGuards() []step.Guard {
	var records []*uninstall.Object
	for _, release := range on.releases {
		for i := 0; i < len(release.records) && release.keep == ""; i++ {
			records = append(records, uninstall.Found(release.records[i]))
		}
	}
	return markGuards(records, nil)
}

// markedObjectGuards block once an object has a keep mark that keeps the records of its release. Helm's own does not.
func (on *helmOnMember) markedObjectGuards() []step.Guard {
	var objects []*uninstall.Object
	seen := map[*uninstall.Object]bool{}
	for _, part := range on.parts {
		if o := part.object; o != nil && o.While != nil && !seen[o] && part.release.keepRecords == "" {
			seen[o], objects = true, append(objects, &uninstall.Object{Resource: o.Resource, Namespace: o.Namespace, Name: o.Name, While: o.While})
		}
	}
	return markGuards(objects, marksThatKeepRecords())
}

func marksThatKeepRecords() []step.KeepMark {
	return slices.DeleteFunc(step.DefaultKeepMarks(), func(mark step.KeepMark) bool { return mark.Key == helmResourcePolicy })
}

func markGuards(objects []*uninstall.Object, marks []step.KeepMark) (guards []step.Guard) {
	for _, target := range uninstall.Targets(objects) {
		guards = append(guards, step.Guard{
			Exists: where(target, step.WhereKept(marks)), Optional: true,
			Advice: "that was marked to keep after the release was looked up: start a new run, or take the mark off",
		})
	}
	return guards
}
