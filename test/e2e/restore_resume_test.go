package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// The server lists a manager that applies before any other, so the restore's own is then not the first.
func TestRestoreCompletesAnObjectThatAControllerHasWrittenToSince(t *testing.T) {
	t.Parallel()
	s := newRestoreScene(t)
	s.add("Secret", "default/dependent", ruleOwnedBy(s.add("Widget", "default/owner", "")))
	deleted := s.sweep(restoreDeleteSecrets + "\n- {name: widgets, settle: 0s, delete: [{resource: widgets.example.com, all: true}]}").ends(result.Deleted)

	link := s.intercept(func(x *sandbox.Exchange) {
		if x.Is("patch", "secrets") {
			x.Fail(http.StatusForbidden)
		}
	})
	s.restore(deleted).ends(result.Blocked)
	link.SetHook(nil)
	s.add("Secret", "default/dependent", "annotations: {seen: 'true'}")

	s.restore(deleted).ends(result.Restored)
	owners := s.member.Get("secrets", "default/dependent").GetOwnerReferences()
	require.Len(t, owners, 1)
	assert.Equal(t, s.member.Get("widgets.example.com", "default/owner").GetUID(), owners[0].UID)
}

func TestRestoreJoinsAnOwnerThatCouldNotBeLookedForAtFirst(t *testing.T) {
	t.Parallel()
	s := newRestoreScene(t)
	s.add("Secret", "default/dependent", ruleOwnedBy(s.add("Widget", "default/owner", "")))
	deleted := s.sweep(restoreDeleteSecrets + "\n- {name: widgets, settle: 0s, delete: [{resource: widgets.example.com, all: true}]}").ends(result.Deleted)

	link := s.intercept(func(x *sandbox.Exchange) {
		if x.Is("list", ruleWidgets) {
			x.Fail(http.StatusForbidden)
		}
	})
	s.restore(deleted).ends(result.Blocked)
	link.SetHook(nil)

	s.restore(deleted).ends(result.Restored)
	owners := s.member.Get("secrets", "default/dependent").GetOwnerReferences()
	require.Len(t, owners, 1)
	assert.Equal(t, s.member.Get(ruleWidgets, "default/owner").GetUID(), owners[0].UID)
}
