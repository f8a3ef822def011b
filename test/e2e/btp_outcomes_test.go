package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	btpTrial           = "kyma-project.io/broker-plan-name=trial"
	btpPreventDeletion = "services.cloud.sap.com/preventDeletion"
	btpOtherFinalizer  = "example.com/audit"
)

// newBTPFixture has trial members that serve BTP's kinds, with no objects and no operator.
func newBTPFixture(t *testing.T, members int) *fixture {
	t.Helper()
	f := newFixture(t, members, btpTrial)
	for _, member := range f.members {
		member.InstallBTP()
	}
	return f
}

// btpArgs is a btp-cleanup of every member, due or not.
func btpArgs(command string, more ...string) []string {
	args := []string{command, "btp-cleanup", "--all", "--set", "active=true"}
	return append(args, more...)
}

func (f *fixture) sweepBTP(more ...string) *invocation {
	f.t.Helper()
	return f.run(btpArgs("run", append([]string{"--yes"}, more...)...)...)
}

// addBTPPair creates the instance shop/db and its binding shop/db-binding.
func addBTPPair(member *sandbox.Cluster) {
	member.Create(sandbox.BTPInstance("shop", "db"), sandbox.BTPBinding("shop", "db-binding", "db"))
}

func btpObjects(member *sandbox.Cluster) []string {
	return append(member.Keys(sandbox.BTPBindings), member.Keys(sandbox.BTPInstances)...)
}

// btpDecisions returns a member's decisions with this action, by the name of their object.
func btpDecisions(member result.Cluster, action result.Action) map[string]result.Decision {
	decisions := map[string]result.Decision{}
	for _, decision := range member.Decisions {
		if decision.Action == action {
			decisions[decision.Name] = decision
		}
	}
	return decisions
}

func btpObjectNames(member result.Cluster, outcome result.ObjectOutcome) (names []string) {
	for _, object := range member.Objects {
		if object.Outcome == outcome {
			names = append(names, object.Name)
		}
	}
	return names
}

func TestBTPFleetGetsTrueOutcomesAndAForcedRetryTouchesOnlyTheUnfinished(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 2)
	healthy, stuck := f.members[0], f.members[1]
	f.hub.Register("dead", healthy.Unreachable(), btpTrial)
	addBTPPair(healthy)
	healthy.OperateBTP(0)
	addBTPPair(stuck)

	run := f.sweepBTP("--wait", "3s").exits(1)
	require.Equal(t, map[string]result.Outcome{
		healthy.Name: result.Deleted, stuck.Name: result.Stuck, "dead": result.Unreachable,
	}, run.outcomes())
	assert.Empty(t, btpObjects(healthy))
	assert.True(t, stuck.Terminating(sandbox.BTPBindings, "shop/db-binding"))
	assert.Empty(t, stuck.Audit().Of("patch", "").Strings(), "nothing is forced unasked")
	assert.Contains(t, btpDecisions(run.cluster(stuck.Name), result.ActionWithheld), "db-binding")

	addBTPPair(healthy)
	mark := healthy.Mark()
	retry := f.run("retry", run.reportPath, "--force", "--wait", "0s", "--yes").exits(1)
	assert.Equal(t, map[string]result.Outcome{
		healthy.Name: result.Deleted, stuck.Name: result.Forced, "dead": result.Unreachable,
	}, retry.outcomes())
	assert.Empty(t, healthy.AuditSince(mark).Strings(), "a finished member is not even read")
	assert.Empty(t, btpObjects(stuck))

	forced := btpDecisions(retry.cluster(stuck.Name), result.ActionForced)
	assert.Equal(t, []string{sandbox.BTPFinalizer}, forced["db"].Finalizers)
	assert.True(t, forced["db"].Confirmed)
	assert.Subset(t, forced["db"].LeftBehind, map[string]string{
		"instanceID": "instance-db", "subaccountID": "subaccount-1", "serviceOfferingName": "xsuaa", "servicePlanName": "application",
	})
	assert.Subset(t, forced["db-binding"].LeftBehind, map[string]string{"bindingID": "binding-db-binding", "instanceID": "instance-db"})
	orphans := f.run("report", retry.reportPath, "--left-behind", "-o", "csv").exits(0).Stdout
	for _, want := range []string{"instance-db", "binding-db-binding", "dead"} {
		assert.Contains(t, orphans, want)
	}
}

func TestBTPPlanListsWhatARunRemovesAndASecondRunIsClean(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	f.member.Create(sandbox.BTPInstance("other", "queue"))
	f.member.OperateBTP(0)

	plan := f.run(btpArgs("plan")...).exits(0)
	assert.Empty(t, f.member.Audit().Writes().Strings())
	assert.Empty(t, f.hub.Audit().Writes().Strings())
	planned := plan.cluster(f.member.Name)
	assert.Equal(t, result.Planned, planned.Outcome)
	assert.ElementsMatch(t, []string{"db-binding", "db", "queue"}, btpObjectNames(planned, result.ObjectPlanned))

	done := f.sweepBTP().exits(0).cluster(f.member.Name)
	assert.Equal(t, result.Deleted, done.Outcome)
	assert.ElementsMatch(t, btpObjectNames(planned, result.ObjectPlanned), btpObjectNames(done, result.ObjectDeleted))
	assert.Empty(t, btpObjects(f.member))

	mark := f.member.Mark()
	assert.Equal(t, result.Clean, f.sweepBTP().exits(0).cluster(f.member.Name).Outcome)
	assert.Empty(t, f.member.AuditSince(mark).Writes().Strings())
}

func TestBTPMemberWithoutTheKindsIsClean(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial)
	assert.Equal(t, result.Clean, f.sweepBTP().exits(0).cluster(f.member.Name).Outcome)
	assert.Empty(t, f.member.Audit().Writes().Strings())
}

func TestBTPCleanMembersOfAFleetGetNoRequestThatOnlyAWriteNeeds(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 2)
	f.sweepBTP().exits(0)
	for _, member := range f.members {
		assert.ElementsMatch(t, []string{
			"get namespaces kube-system", "list secrets", "list servicebindings", "list serviceinstances",
		}, member.Audit().Strings())
	}
}

// SAP/sap-btp-service-operator#604
func TestBTPInstancesWaitForEveryBindingInTheCluster(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	m := f.member
	addBTPPair(m)
	m.Create(sandbox.BTPInstance("alone", "queue"),
		sandbox.With(sandbox.BTPBinding("far", "remote", "db"), "shop", "spec", "serviceInstanceNamespace"))
	m.Operate(sandbox.Operator{Resource: sandbox.BTPInstances, Finalizer: sandbox.BTPFinalizer})
	releaseIn := func(namespace string) {
		m.Operate(sandbox.Operator{Resource: sandbox.BTPBindings, Finalizer: sandbox.BTPFinalizer, When: func(o *sandbox.Object) bool {
			return o.GetNamespace() == namespace
		}})
	}
	releaseIn("shop")
	var early []string
	link := m.Link(func(x *sandbox.Exchange) {
		if x.Is("delete", sandbox.BTPInstances) && x.Name == "db" {
			early = m.Keys(sandbox.BTPBindings)
		}
	})
	f.hub.Register(m.Name, link.Access, btpTrial)

	run := f.start(btpArgs("run", "--yes")...)
	m.WaitGone(sandbox.BTPBindings, "shop/db-binding")
	m.WaitTerminating(sandbox.BTPBindings, "far/remote")
	assert.Empty(t, m.Audit().Writes().Of("", sandbox.BTPInstances).Strings())
	releaseIn("far")

	assert.Equal(t, result.Deleted, run.wait().exits(0).cluster(m.Name).Outcome)
	assert.Empty(t, early, "bindings that were left when their instance was deleted")
	assert.Empty(t, btpObjects(m))
}

// SAP/sap-btp-service-operator#366
func TestBTPStuckInstanceQuotesItsOperatorAndForceRecordsItsIDs(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	const complaint = "broker refused to deprovision: backups exist"
	f.member.Create(sandbox.BTPDeleteFailed(sandbox.BTPInstance("shop", "db"), complaint))

	run := f.sweepBTP("--wait", "0s").exits(1)
	assert.Equal(t, result.Stuck, run.cluster(f.member.Name).Outcome)
	assert.Contains(t, run.cluster(f.member.Name).Message, complaint)

	mark := f.member.Mark()
	preview := f.run("retry", run.reportPath, "--dry-run", "--wait", "0s").exits(0).cluster(f.member.Name)
	assert.Equal(t, "instance-db", btpDecisions(preview, result.ActionWithheld)["db"].LeftBehind["instanceID"])
	assert.Empty(t, f.member.AuditSince(mark).Writes().Strings())

	retry := f.run("retry", run.reportPath, "--force", "--wait", "0s", "--yes", "--fail-on", "forced").exits(1).cluster(f.member.Name)
	assert.Equal(t, result.Forced, retry.Outcome)
	assert.Equal(t, "instance-db", btpDecisions(retry, result.ActionForced)["db"].LeftBehind["instanceID"])
	assert.Empty(t, btpObjects(f.member))
}

func TestBTPWaitingMemberGivesItsSlotBack(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 2)
	for _, member := range f.members {
		member.Create(sandbox.BTPInstance("shop", "db"))
	}
	run := f.start(btpArgs("run", "--yes", "--concurrency", "1")...)
	// Each would wait for 30 minutes, so both get here only if the first lets go of the one slot.
	for _, member := range f.members {
		member.WaitTerminating(sandbox.BTPInstances, "shop/db")
	}
	for _, member := range f.members {
		member.OperateBTP(0)
	}
	assert.Equal(t, 2, run.wait().exits(0).report().Summary[result.Deleted])
}

func TestBTPEligibility(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial)
	for name, labels := range map[string][]string{
		"expired":   {btpTrial, "fleetsweep.io/expires=2020-01-01"},
		"unexpired": {btpTrial, "fleetsweep.io/expires=2999-01-01"},
		"paid":      {"kyma-project.io/broker-plan-name=aws", "fleetsweep.io/expires=2020-01-01"},
		"planless":  {"fleetsweep.io/expires=2020-01-01"},
		"protected": {btpTrial, "fleetsweep.io/expires=2020-01-01", "fleetsweep.io/keep=true"},
	} {
		f.hub.Register(name, f.member.Endpoints(1, 0)[0].Access, labels...)
	}
	for flags, want := range map[string][]string{
		"--all":                                   {"expired"},
		"--cluster member-1,paid,protected":       {"member-1"},
		"--cluster unexpired,expired":             {"expired"},
		"--all --older-than 1ms":                  {"expired", "member-1"},
		"--all --set active=true":                 {"expired", "member-1", "unexpired"},
		"--all --set plans=trial,aws":             {"expired", "paid"},
		"--all --set plans=any":                   {"expired", "paid", "planless"},
		"--all --set plans=any --exclude expired": {"paid", "planless"},
	} {
		var taken []string
		for name, outcome := range f.run(strings.Fields("plan btp-cleanup " + flags)...).exits(0).outcomes() {
			if outcome != result.Skipped {
				taken = append(taken, name)
			}
		}
		assert.ElementsMatch(t, want, taken, flags)
	}

	mark := f.member.Mark()
	assert.Contains(t, f.run("run", "btp-cleanup", "--cluster", "paid", "--yes").exits(2).Stderr, "--set plans=aws")
	f.run("run", "btp-cleanup", "--cluster", "paid", "--yes", "--allow-empty").exits(0)
	assert.Empty(t, f.member.AuditSince(mark).Strings())
}

func TestBTPKeepsMarkedObjectsAndTheInstanceOfAKeptBinding(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	m := f.member
	addBTPPair(m)
	keptBinding := sandbox.With(sandbox.BTPBinding("far", "kept", "bound"), "true", "metadata", "labels", "fleetsweep.io/keep")
	m.Create(sandbox.With(keptBinding, "shop", "spec", "serviceInstanceNamespace"),
		sandbox.BTPInstance("shop", "bound"), sandbox.BTPInstance("far", "bound"),
		sandbox.With(sandbox.BTPInstance("shop", "helm"), "keep", "metadata", "annotations", "helm.sh/resource-policy"))
	m.OperateBTP(0)

	member := f.sweepBTP().exits(0).cluster(m.Name)
	assert.Equal(t, result.Kept, member.Outcome)
	assert.ElementsMatch(t, []string{"kept", "bound", "helm"}, btpObjectNames(member, result.ObjectKept))
	assert.Equal(t, []string{"far/kept", "shop/bound", "shop/helm"}, btpObjects(m))
	assert.Len(t, m.Audit().Writes().Succeeded(), 3, "%s", m.Audit().Writes().Strings())
}

func TestBTPFreesTheParameterSecretsOfInstancesThatAreGone(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	m := f.member
	kept := sandbox.With(sandbox.BTPInstance("shop", "kept"), "true", "metadata", "annotations", btpPreventDeletion)
	for _, instance := range m.Create(sandbox.BTPInstance("shop", "db"), kept) {
		m.Applyf(`{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: %s-parameters, finalizers: [%s],
  labels: {services.cloud.sap.com/watch-secret: "true"}, annotations: {services.cloud.sap.com/watch-secret-%s: "true"}}}`,
			instance.GetName(), sandbox.BTPFinalizer, instance.GetUID())
	}

	assert.Equal(t, result.Forced, f.sweepBTP("--force", "--wait", "0s").exits(0).cluster(m.Name).Outcome)
	assert.True(t, m.Alive("secrets", "shop/db-parameters"))
	assert.Empty(t, m.Get("secrets", "shop/db-parameters").GetFinalizers())
	assert.Equal(t, []string{sandbox.BTPFinalizer}, m.Get("secrets", "shop/kept-parameters").GetFinalizers())
}

func TestBTPKeepsWhatAKeptObjectNeeds(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	m := f.member
	kept := func(o *sandbox.Object) *sandbox.Object { return withLabel(o, "fleetsweep.io/keep", "true") }
	shared := func(name string) *sandbox.Object {
		return sandbox.With(sandbox.BTPInstance("platform", name), true, "spec", "shared")
	}
	reference := func(name, to string) *sandbox.Object {
		instance := sandbox.With(sandbox.BTPInstance("shop", name), "reference-instance", "spec", "servicePlanName")
		return sandbox.With(instance, "instance-"+to, "spec", "parameters", "referenced_instance_id")
	}
	login := m.Create(kept(sandbox.BTPBinding("shop", "login", "db")))[0]
	predecessor := sandbox.BTPBinding("shop", "login-old", "db")
	predecessor.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(login, login.GroupVersionKind())})
	m.Create(predecessor, sandbox.BTPInstance("shop", "db"),
		sandbox.With(sandbox.BTPBinding("shop", "same-secret", "db"), "login-credentials", "spec", "secretName"),
		shared("needed"), kept(reference("kept-reference", "needed")), shared("free"), reference("reference", "free"))
	m.OperateBTP(0)

	f.sweepBTP().endsAs(result.Kept)

	assert.Equal(t, []string{"delete serviceinstances shop/reference", "delete serviceinstances platform/free"}, m.Audit().Writes().Strings())
}
