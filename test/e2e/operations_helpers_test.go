package e2e

import (
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const leftoverFinalizer = "example.com/cleanup"

// leftoverPolicy writes a policy that deletes what leftover makes, and returns its path.
func (f *fixture) leftoverPolicy() string {
	return f.cli.WriteFile("leftovers.yaml", `apiVersion: fleetsweep.io/v1
kind: Policy
metadata: {name: leftovers}
spec:
  steps:
    - name: leftovers
      delete: [{resource: configmaps, selector: leftover=true}]
      wait: 10m
      settle: 0s
      force: {finalizers: [`+leftoverFinalizer+`], webhooks: [leftover-operator]}
`)
}

func leftover(name string) *sandbox.Object {
	return sandbox.With(sandbox.NewObject("v1", "ConfigMap", "default", name), "true", "metadata", "labels", "leftover")
}

// heldLeftover stays until leftoverOperator runs.
func heldLeftover(name string) *sandbox.Object {
	object := leftover(name)
	object.SetFinalizers([]string{leftoverFinalizer})
	return object
}

var leftoverOperator = sandbox.Operator{Resource: "configmaps", Finalizer: leftoverFinalizer}

func leftoversOn(c *sandbox.Cluster) (names []string) {
	for _, key := range c.Keys("configmaps") {
		if name, ok := strings.CutPrefix(key, "default/"); ok {
			names = append(names, name)
		}
	}
	return names
}

// writtenTo returns the names of the members that were sent a write.
func (f *fixture) writtenTo() (names []string) {
	for _, m := range f.members {
		if len(m.Audit().Writes()) > 0 {
			names = append(names, m.Name)
		}
	}
	return names
}

// verdicts returns each member's outcome and, if it was passed over or did not finish, the reason: "skipped: hub".
func (i *invocation) verdicts() map[string]string {
	i.t.Helper()
	verdicts := map[string]string{}
	for _, c := range i.report().Clusters {
		verdicts[c.Name] = string(c.Outcome)
		if !c.Outcome.Finished() || c.Outcome == result.Skipped {
			verdicts[c.Name] += ": " + string(c.Reason)
		}
	}
	return verdicts
}

// fateOf returns the outcome of a member's object, or "" if the report does not have it.
func (i *invocation) fateOf(member, object string) result.ObjectOutcome {
	i.t.Helper()
	objects := i.cluster(member).Objects
	for _, o := range slices.Backward(objects) {
		if o.Name == object {
			return o.Outcome
		}
	}
	return ""
}
