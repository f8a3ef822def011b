package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestHubTakesAMemberOutOfARunThatIsUnderWay(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "env=dev")
	f.hub.Register("other", f.member.Unreachable(), "env=prod")
	f.member.Create(sandbox.NewObject("v1", "ServiceAccount", "default", "later"))
	f.startHub()
	const spec = `all: true, mode: run, maxClusters: 2, schedule: "@yearly", policy: {steps: [
  {name: first, delete: [{resource: configmaps, selector: litter}], owns: []},
  {name: second, delete: [{resource: serviceaccounts, names: [later]}], owns: []}]}`

	var number int64
	editDuringRun := func(edit string) result.Outcome {
		number++
		held := hubLitter(f.member, "held", "example.com/held")
		f.applySweep(spec)
		f.annotateSweep(v1.RunAnnotation, fmt.Sprint(number))
		f.member.WaitTerminating("configmaps", held)
		f.applySweep(spec + ", " + edit)
		f.sweepStatus()
		hubRelease(f.member, held)
		return f.hubReport(f.awaitRun(number).LastRun.Report).Clusters[0].Outcome
	}
	for edit, want := range map[string]result.Outcome{
		"exclude: [member-1]":       result.Skipped,
		"selector: env=prod":        result.Skipped,
		"exclude: [membre-1]":       result.Blocked,
		"secretSelector: env=other": result.Pending,
	} {
		assert.Equal(t, want, editDuringRun(edit), edit)
		assert.True(t, f.member.Alive("serviceaccounts", "default/later"), edit)
	}
	assert.Equal(t, result.Deleted, editDuringRun("exclude: [other]"))
	assert.True(t, f.member.Gone("serviceaccounts", "default/later"))
}
