package render_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	btpGroup     = "services.cloud.sap.com"
	btpFinalizer = "services.cloud.sap.com/sap-btp-finalizer"
	runID        = "run-1"
)

var start = time.Date(2026, 3, 14, 2, 0, 0, 0, time.UTC)

func newReport(mode report.Mode, members ...result.Cluster) *report.Report {
	r := &report.Report{
		APIVersion: report.APIVersion, Kind: report.Kind, Mode: mode, Clusters: members,
		Policy:    policies.Saved{Name: "btp-cleanup", Parameters: map[string]string{"plans": "trial"}},
		Inventory: inventory.Settings{From: "kyma", Namespace: "kcp-system"},
		Selection: inventory.Selection{Selector: "plan=trial"},
		Runs:      []report.Run{{ID: runID, Command: string(mode), Caller: "ops", Reason: "expired trials", Started: start, Finished: start}},
	}
	if mode == report.ModePlan {
		r.Pin = report.PinObjects
	}
	for _, c := range members {
		if c.Finished.After(r.LastRun().Finished) {
			r.LastRun().Finished = c.Finished
		}
	}
	r.Summarize()
	return r
}

func member(name string, outcome result.Outcome, after, took time.Duration, objects ...result.Object) result.Cluster {
	return result.Cluster{
		Name: name, ID: types.UID("id-" + name), Outcome: outcome, Run: runID, Objects: objects,
		Started: start.Add(after), Finished: start.Add(after + took),
		Labels: map[string]string{"plan": "trial", "kyma-project.io/global-account-id": "ga-" + name},
	}
}

func because(c result.Cluster, reason result.Cause, message string) result.Cluster {
	c.Reason, c.Message = reason, message
	return c
}

func object(kind, name string, outcome result.ObjectOutcome) result.Object {
	return result.Object{
		Group: btpGroup, Kind: kind, Namespace: "shop", Name: name, UID: types.UID("uid-" + name),
		Step: "instances", Outcome: outcome,
	}
}

func held(name string, outcome result.ObjectOutcome) result.Object {
	o := object("ServiceInstance", name, outcome)
	o.Cause, o.Message = result.CauseFinalizer, "held by "+btpFinalizer+": the broker answered 502"
	return o
}

func decision(o result.Object, action result.Action, reason string) result.Decision {
	return result.Decision{
		Ref: o.Ref, Action: action, Confirmed: action == result.ActionForced, Reason: reason, Finalizers: []string{btpFinalizer},
		LeftBehind: map[string]string{"instanceID": "btp-" + o.Name, "offering": "hana", "plan": "free"},
		Forceable:  action == result.ActionWithheld, Step: o.Step, Run: runID, Time: start.Add(61 * time.Second),
	}
}

const (
	stuckMessage   = "ServiceInstance shop/orders outlived the wait of 1m: fix its operator, or retry with --force"
	noAnswer       = "the server did not answer within 10s: check that the cluster is up, then retry"
	forcedMessage  = "finalizers were forced, so what they guarded may live on"
	deferredNotice = "a guard of step instances is deferred until the bindings are gone"
)

// smallRun has five members that ended in five ways.
func smallRun() *report.Report {
	binding := object("ServiceBinding", "login", result.ObjectDeleted)
	forced := because(member("trial-2", result.Forced, time.Second, 62*time.Second, binding, held("db", result.ObjectForced)), result.CauseFinalizer, forcedMessage)
	forced.Decisions = []result.Decision{decision(forced.Objects[1], result.ActionForced, "still there after 1m")}
	forced.Leftovers = []step.Leftover{{Kind: "PersistentVolume", Name: "pv-7", Reason: "its reclaim policy is Retain"}}
	stuck := because(member("trial-3", result.Stuck, 5*time.Second, 70*time.Second, binding, held("orders", result.ObjectStuck)), result.CauseFinalizer, stuckMessage)
	stuck.Decisions = []result.Decision{decision(stuck.Objects[1], result.ActionWithheld, "--force is off")}
	return newReport(report.ModeRun,
		member("trial-1", result.Deleted, 0, 4200*time.Millisecond, binding, object("ServiceInstance", "cache", result.ObjectDeleted)),
		forced, stuck,
		because(member("trial-4", result.Unreachable, 6*time.Second, 10*time.Second), result.CauseNoAnswer, noAnswer),
		member("trial-5", result.Clean, 16*time.Second, 120*time.Millisecond))
}

// smallPlan has one of everything that a plan can show.
func smallPlan() *report.Report {
	secret := object("Secret", "login-secret", result.ObjectCascade)
	kept := object("ServiceInstance", "ledger", result.ObjectKept)
	kept.Cause = result.CauseKeepMark
	first := member("trial-1", result.Planned, 0, 200*time.Millisecond,
		object("ServiceBinding", "login", result.ObjectPlanned), secret, object("ServiceInstance", "cache", result.ObjectPlanned), kept)
	first.Notes = []string{deferredNotice}
	first.Leftovers = []step.Leftover{{Kind: "PersistentVolume", Name: "pv-7", Reason: "its reclaim policy is Retain"}}
	second := member("trial-2", result.Planned, 0, 300*time.Millisecond, held("db", result.ObjectPlanned))
	second.Decisions = []result.Decision{decision(second.Objects[0], result.ActionWithheld, "--force is off")}
	second.Steps = []step.Step{{
		Name: "instances", Delete: []step.Target{{Resource: "serviceinstances." + btpGroup, All: true}},
		Wait: step.NewDuration(30 * time.Minute), Force: &step.Force{Finalizers: []string{btpFinalizer}, Webhooks: []string{"sap-btp-*"}},
	}}
	r := newReport(report.ModePlan, first, second,
		because(member("trial-3", result.Skipped, 0, 0), result.CauseProtected, "it has the label fleetsweep.io/keep"),
		because(member("trial-4", result.Unreachable, 0, 10*time.Second), result.CauseNoAnswer, noAnswer),
		member("trial-5", result.Clean, 0, 120*time.Millisecond))
	r.Warnings = []string{"no member serves widgets.example.com: if one should, check the spelling"}
	return r
}

// uuid looks like the names and IDs of a real fleet, which are long.
func uuid(kind, n int) string {
	return fmt.Sprintf("%08x-%04x-4000-8000-%012x", n*2654435761%(1<<32), kind, n)
}

const day = 24 * time.Hour

// trialPlan is a plan of members that are alike, but for the first four: one has a claim, one has many instances,
// one has not expired, and one is a day old.
func trialPlan(members int) *report.Report {
	clusters := make([]result.Cluster, members)
	for i := range clusters {
		c := member(uuid(1, i), result.Planned, 0, time.Second, object("ServiceBinding", "login", result.ObjectPlanned))
		c.Created, c.Expires = start.Add(-time.Duration(20+i%9)*day), start.Add(-time.Duration(3+i%9)*day)
		c.Labels = map[string]string{"plan": "trial", "kyma-project.io/global-account-id": uuid(2, i), "kyma-project.io/subaccount-id": uuid(3, i)}
		instances := 1 + i%3
		switch i {
		case 0:
			c.Objects = append(c.Objects, object("PersistentVolumeClaim", "data", result.ObjectPlanned))
		case 1:
			instances = 40
		case 2:
			c.Expires = start.Add(5 * day)
		case 3:
			c.Created = start.Add(-day)
		}
		for j := range instances {
			o := object("ServiceInstance", fmt.Sprintf("db-%d-%d", i, j), result.ObjectPlanned)
			o.UID = types.UID(uuid(4+j, i))
			c.Objects = append(c.Objects, o)
		}
		clusters[i] = c
	}
	r := newReport(report.ModePlan, clusters...)
	r.Selection.OlderThan = step.NewDuration(12 * time.Hour)
	return r
}

// forcedTrials is the run of a trialPlan in which every ServiceInstance was forced.
func forcedTrials(members int) *report.Report {
	r := trialPlan(members)
	for i := range r.Clusters {
		c := &r.Clusters[i]
		c.Outcome, c.Reason, c.Message = result.Forced, result.CauseFinalizer, forcedMessage
		for j := range c.Objects {
			o := &c.Objects[j]
			if o.Outcome = result.ObjectDeleted; o.Kind == "ServiceInstance" {
				o.Outcome, o.Cause, o.Message = result.ObjectForced, result.CauseFinalizer, held("", "").Message
				c.Decisions = append(c.Decisions, decision(*o, result.ActionForced, "still there after 1m"))
				c.Decisions[len(c.Decisions)-1].LeftBehind["instanceID"] = uuid(100+j, i)
			}
		}
	}
	return newReport(report.ModeRun, r.Clusters...)
}

// largeFleet has every outcome, for many causes, and objects of many kinds.
func largeFleet(mode report.Mode, members, objectsEach int) *report.Report {
	random := rand.New(rand.NewPCG(1, 2))
	done, gone := result.Deleted, result.ObjectDeleted
	if mode == report.ModePlan {
		done, gone = result.Planned, result.ObjectPlanned
	}
	rare := []result.Outcome{result.Failed, result.Stuck, result.Blocked, result.Unreachable, result.Pending, result.Forced, result.Kept, result.Clean, result.Skipped}
	causes := []result.Cause{result.CauseFinalizer, result.CauseWebhookDead, result.CauseForbidden, result.CauseRecreated}
	kinds := []string{"ServiceInstance", "ServiceBinding", "Secret", "ConfigMap", "Deployment", "Service", "Namespace", "Role"}
	clusters := make([]result.Cluster, members)
	for i := range clusters {
		c := member(fmt.Sprintf("trial-%04d", i), done, time.Duration(i)*150*time.Millisecond, time.Duration(2000+random.IntN(20000))*time.Millisecond)
		for j := range objectsEach {
			o := object(kinds[j%len(kinds)], fmt.Sprintf("item-%d-%d", i, j), gone)
			o.UID = types.UID(fmt.Sprintf("%08x-0000-4000-8000-%012x", i, j))
			c.Objects = append(c.Objects, o)
		}
		if i%10 == 3 {
			c.Outcome, c.Reason, c.Message = rare[random.IntN(len(rare))], causes[random.IntN(len(causes))], stuckMessage
		}
		if c.Outcome == result.Stuck || c.Outcome == result.Forced {
			action := map[result.Outcome]result.Action{result.Stuck: result.ActionWithheld, result.Forced: result.ActionForced}[c.Outcome]
			c.Finished = c.Started.Add(3 * time.Minute)
			for j := range c.Objects {
				c.Objects[j].Outcome = result.ObjectOutcome(c.Outcome)
				c.Decisions = append(c.Decisions, decision(c.Objects[j], action, "still there after 3m"))
			}
		}
		clusters[i] = c
	}
	return newReport(mode, clusters...)
}

func write(t require.TestingT, r *report.Report, o render.Options) string {
	var out bytes.Buffer
	require.NoError(t, render.Write(&out, r, o))
	return out.String()
}

func summary(t require.TestingT, r *report.Report, o render.Options) string {
	var out bytes.Buffer
	require.NoError(t, render.Summary(&out, r, o))
	return out.String()
}

func requireGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), got, "if the change is meant, run go test ./cmd/internal/render -update")
}
