package e2e

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	ruleWidgets = "widgets.example.com"
	// ruleHeld is the metadata of an object whose operator has to let it go.
	ruleHeld = "finalizers: [example.com/cleanup]"
	ruleKept = "labels: {fleetsweep.io/keep: 'true'}"

	ruleDeleteWidgets = `
- name: widgets
  delete: [{resource: widgets.example.com, all: true}]
`
	ruleForceWidgets = ruleDeleteWidgets + `
  record: {bucket: .spec.bucket}
  force: {finalizers: [example.com/cleanup], webhooks: [widget-*]}
`
)

var (
	ruleWidgetCRD = sandbox.CRD{Name: ruleWidgets, Kind: "Widget"}

	ruleAPIVersions = map[string]string{
		"Widget": "example.com/v1", "Order": "example.com/v1", "Job": "batch/v1", "ClusterRole": "rbac.authorization.k8s.io/v1",
		"ConfigMap": "v1", "Secret": "v1", "Namespace": "v1", "Pod": "v1", "Service": "v1", "ServiceAccount": "v1",
		"PersistentVolume": "v1", "PersistentVolumeClaim": "v1",
	}
)

// ruleScene is one member that serves Widgets and runs Kubernetes' own controllers, but no operator.
type ruleScene struct{ *fixture }

func newRuleScene(t *testing.T, more ...sandbox.CRD) ruleScene {
	t.Helper()
	s := ruleScene{newFixture(t, 1)}
	s.member.Install(append(more, ruleWidgetCRD)...)
	s.member.StartControllers()
	return s
}

// add applies an object. metadata is the inside of a YAML flow mapping, and each of fields is a line of YAML.
func (s ruleScene) add(kind, key, metadata string, fields ...string) *sandbox.Object {
	s.t.Helper()
	namespace, name := filepath.Split(key)
	return s.member.Applyf("apiVersion: %s\nkind: %s\nmetadata: {namespace: %q, name: %q, %s}\n%s",
		ruleAPIVersions[kind], kind, strings.TrimSuffix(namespace, "/"), name, metadata, strings.Join(fields, "\n"))[0]
}

// ruleOwnedBy returns the metadata of a dependent.
func ruleOwnedBy(owners ...*sandbox.Object) string {
	var refs []string
	for _, o := range owners {
		refs = append(refs, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q, blockOwnerDeletion: true}",
			o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID()))
	}
	return "ownerReferences: [" + strings.Join(refs, ", ") + "]"
}

// addDeadAPI registers an aggregated API whose Service does not exist, and waits until discovery calls it stale.
func (s ruleScene) addDeadAPI() {
	s.t.Helper()
	s.member.Apply(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.dead.example.com}
spec:
  {group: dead.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 10, service: {namespace: default, name: missing}}`)
	sandbox.Eventually(s.t, "discovery has the dead API", func() bool {
		_, _, err := s.member.Client.Discovery().ServerGroupsAndResources()
		return err != nil
	})
}

// intercept puts a link in front of the member.
func (s ruleScene) intercept(hook sandbox.Hook) *sandbox.Link {
	link := s.member.Link(hook)
	s.hub.Register(s.member.Name, link.Access)
	return link
}

// beforeFirstWrite calls change just before the first write to each object reaches the member.
func (s ruleScene) beforeFirstWrite(change func(key string)) {
	var seen sync.Map
	s.intercept(func(x *sandbox.Exchange) {
		if !x.IsWrite() {
			return
		}
		if _, again := seen.LoadOrStore(x.Key(), true); !again {
			change(x.Key())
		}
	})
}

// ruleBody returns the body of a request, which can still be forwarded.
func ruleBody(x *sandbox.Exchange) []byte {
	body, _ := io.ReadAll(x.Request.Body)
	x.Request.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// writes lists what the member was asked to change, whether it did or not.
func (s ruleScene) writes() []string { return s.member.Audit().Writes().Strings() }

func (s ruleScene) policy(steps string) string {
	return s.cli.WriteFile("policy.yaml",
		"apiVersion: fleetsweep.io/v1\nkind: Policy\nmetadata: {name: test}\nspec:\n  steps:"+strings.ReplaceAll(steps, "\n", "\n    "))
}

func (s ruleScene) begin(steps string, flags ...string) ruleRun {
	s.t.Helper()
	return ruleRun{s.start(append([]string{"run", s.policy(steps), "--all", "--yes"}, flags...)...)}
}

func (s ruleScene) sweep(steps string, flags ...string) ruleRun {
	s.t.Helper()
	return ruleRun{s.begin(steps, flags...).wait()}
}

// sweepHooked is sweep through a link whose hook may act on the process.
func (s ruleScene) sweepHooked(hook func(*sandbox.Exchange, ruleRun), steps string, flags ...string) ruleRun {
	s.t.Helper()
	started := make(chan ruleRun, 1)
	running := sync.OnceValue(func() ruleRun { return <-started })
	link := s.intercept(func(x *sandbox.Exchange) { hook(x, running()) })
	defer link.SetHook(nil)
	run := s.begin(steps, flags...)
	started <- run
	return ruleRun{run.wait()}
}

func (s ruleScene) plan(steps string, flags ...string) ruleRun {
	s.t.Helper()
	return ruleRun{s.run(append([]string{"plan", s.policy(steps), "--all"}, flags...)...)}
}

func (s ruleScene) retry(earlier ruleRun, flags ...string) ruleRun {
	s.t.Helper()
	return ruleRun{s.run(append([]string{"retry", earlier.reportPath, "--yes"}, flags...)...)}
}

// ruleRun is a command on a scene's one member.
type ruleRun struct{ *invocation }

func (r ruleRun) member() result.Cluster { return r.cluster("member-1") }

// ends stops the test unless the member has this outcome, and the command the exit code that goes with it.
func (r ruleRun) ends(outcome result.Outcome) ruleRun {
	r.t.Helper()
	member := r.member()
	r.t.Logf("%s (%s): %s %s", member.Outcome, member.Reason, member.Message, strings.Join(member.Notes, "; "))
	require.Equal(r.t, outcome, member.Outcome, "%s", r.Result)
	if outcome.Finished() {
		r.exits(0)
	} else {
		r.exits(1)
	}
	return r
}

// because checks the member's reason, and that its message has each of the words.
func (r ruleRun) because(cause result.Cause, words ...string) ruleRun {
	r.t.Helper()
	member := r.member()
	assert.Equal(r.t, cause, member.Reason, member.Message)
	for _, word := range words {
		assert.Contains(r.t, member.Message, word)
	}
	return r
}

// fates returns the outcome of each object in the report, by "Kind namespace/name".
func (r ruleRun) fates() map[string]result.ObjectOutcome {
	fates := ruleFates{}
	for _, o := range r.member().Objects {
		fates[o.String()] = o.Outcome
	}
	return fates
}

type ruleFates = map[string]result.ObjectOutcome

func (r ruleRun) decisions(action result.Action) []result.Decision {
	return slices.DeleteFunc(r.member().Decisions, func(d result.Decision) bool { return d.Action != action })
}

// decision returns the one decision with this action.
func (r ruleRun) decision(action result.Action) result.Decision {
	r.t.Helper()
	decisions := r.decisions(action)
	require.Len(r.t, decisions, 1, "%s", r.Result)
	return decisions[0]
}
