package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestASecondRestoreJoinsAnObjectToItsOwner(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// verb and resource are refused to the first restore.
		verb, resource string
		writtenSince   bool
	}{
		// The server lists a manager that applies before any other, so the restore's own is then not the first.
		"a controller has written to the object since": {verb: "patch", resource: "secrets", writtenSince: true},
		"the owner could not be looked for":            {verb: "list", resource: ruleWidgets},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newRestoreScene(t)
			s.add("Secret", "default/dependent", ruleOwnedBy(s.add("Widget", "default/owner", "")))
			deleted := s.sweep(restoreDeleteSecrets + "\n- {name: widgets, settle: 0s, delete: [{resource: widgets.example.com, all: true}]}").ends(result.Deleted)

			link := s.intercept(func(x *sandbox.Exchange) {
				if x.Is(c.verb, c.resource) {
					x.Fail(http.StatusForbidden)
				}
			})
			s.restore(deleted).ends(result.Blocked)
			link.SetHook(nil)
			if c.writtenSince {
				s.add("Secret", "default/dependent", "annotations: {seen: 'true'}")
			}

			s.restore(deleted).ends(result.Restored)
			owners := s.member.Get("secrets", "default/dependent").GetOwnerReferences()
			require.Len(t, owners, 1)
			assert.Equal(t, s.member.Get(ruleWidgets, "default/owner").GetUID(), owners[0].UID)
		})
	}
}
