package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestDeletePointsOutWhatNoMemberHas(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	f.member.Install(sandbox.CRD{Name: sprockets, Kind: "Sprocket"})
	f.member.Create(leakedConfigMap("a", "x"), sprocket("a", "x"))

	for _, mode := range []string{"--yes", "--dry-run"} {
		assert.Contains(t, f.deleteWords("--all "+mode+" -- confgmaps x -n a").exits(1).Stderr, `"confgmaps": did you mean configmaps?`)
	}
	assert.Contains(t, f.deleteWords("--all --yes -- sprokets.example.com -A --all").exits(1).Stderr, "check the spelling")
	f.deleteWords("--all --yes -- sprokets.example.com -A --all --ignore-not-found").exits(0)
	unasked := f.cli.StartOnTerminal(strings.Fields("delete --all -- cm,secrts x -n a")...).Wait()
	assert.Equal(t, 1, unasked.Code, "%s", unasked)
	f.deleteWords("--all --yes -- cm,secrts x -n a").exits(1)
	f.deleteWords("--all --yes -- cm,sprokets -n a --all").exits(1)
	assert.Empty(t, f.member.Audit().Writes().Strings())

	// One member is enough to show that a resource is spelt right.
	run := f.deleteWords("--all --yes -- sprocket/x cm/typo -n a").exits(0)
	assert.Equal(t, map[string]result.Outcome{"member-1": result.Deleted, "member-2": result.Clean}, run.outcomes())
	assert.Contains(t, run.Stderr, `names=["typo"]`)

	// The advice is in the words of the command, and not of a policy file.
	f.member.Patch("configmaps", "a/x", `{"metadata":{"finalizers":["example.com/cleanup"]}}`)
	assert.Contains(t, f.deleteWords("--all --yes --wait 0s -- cm x -n a").exits(1).cluster("member-1").Message, "--finalizer NAME")
}
