package e2e

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestAWholeFleetsSecretsAreReadInPagesAndChangesStillCount(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	links := f.member.Endpoints(120, 0)
	secrets := make([]*sandbox.Object, len(links))
	for i, link := range links {
		secrets[i] = sandbox.MemberSecret(fmt.Sprintf("trial-%03d", i), link.Access)
	}
	f.hub.Create(secrets...)
	// By then the first page is in, with every member.
	protect := sync.OnceFunc(func() {
		f.hub.Patch("secrets", "trial-119", `{"metadata": {"labels": {"fleetsweep.io/keep": "true"}}}`)
	})
	links[0].SetHook(func(*sandbox.Exchange) { protect() })

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--concurrency", "1").exits(0)

	assert.Equal(t, report.Summary{result.Clean: 120, result.Skipped: 1}, run.report().Summary)
	assert.Zero(t, links[119].Stats().Requests)
	assert.Equal(t, []string{"get secrets " + f.hub.Namespace + "/trial-119"}, f.hub.Audit().Of("get", "secrets").Strings())

	mark := len(f.hub.Audit())
	f.run("plan", f.leftoverPolicy(), "--all", "--exclude", "trial-000").exits(0)
	assert.Len(t, f.hub.Audit()[mark:].Of("get", "secrets"), 119, "with one left out, no list may have its credentials")
}
