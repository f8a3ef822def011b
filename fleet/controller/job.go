package controller

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/fleet"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const inlinePolicy = "inline"

// job is a Sweep's spec, checked and in the engine's terms.
type job struct {
	policy    policies.Policy
	inventory inventory.Settings
	selection inventory.Selection
	options   fleet.Options
	schedule  *schedule
}

// newJob checks what the CRD's schema cannot. It sends no request.
func newJob(sweep *v1.Sweep, hub *Options) (_ *job, err error) {
	spec := &sweep.Spec
	j := &job{
		inventory: inventory.Settings{From: spec.From, SecretSelector: spec.SecretSelector, SecretKey: spec.SecretKey},
		selection: inventory.Selection{Selector: spec.Selector, Names: spec.Clusters, All: spec.All, Exclude: spec.Exclude, OlderThan: spec.OlderThan},
		options: fleet.Options{
			Concurrency: hub.Concurrency, MaxOpen: hub.MaxOpen, Connection: hub.Connection,
			MaxClusters: int(spec.MaxClusters), MaxObjects: int(spec.MaxObjects), Timeout: spec.Timeout.Or(0), Wait: spec.Wait,
			AllowEmpty: spec.Schedule != "", // On most nights, nothing may be due.
		},
	}
	if spec.Mode == v1.ModeRun && spec.MaxClusters < 1 {
		return nil, field.Required(field.NewPath("spec", "maxClusters"), "mode: run needs it")
	}
	if j.policy, err = openPolicy(sweep, hub.Catalog); err != nil {
		return nil, err
	}
	if err = j.selection.Validate(); err != nil {
		return nil, fmt.Errorf("spec: %w", err)
	}
	if spec.Waves != "" {
		if j.options.Waves, err = fleet.ParseWaves(spec.Waves); err != nil {
			return nil, fmt.Errorf("spec.waves: %w", err)
		}
	}
	if spec.MaxFailures != nil {
		if j.options.MaxFailures, err = fleet.ParseShare(spec.MaxFailures.String()); err != nil {
			return nil, fmt.Errorf("spec.maxFailures: %w", err)
		}
	}
	if spec.Schedule != "" {
		if j.schedule, err = parseSchedule(spec.Schedule, spec.TimeZone); err != nil {
			return nil, err
		}
	}
	return j, nil
}

func openPolicy(sweep *v1.Sweep, catalog *policies.Catalog) (policies.Policy, error) {
	spec, path := &sweep.Spec.Policy, field.NewPath("spec", "policy", "steps")
	if len(spec.Steps) == 0 {
		policy, err := catalog.Open(spec.Name, spec.Set)
		if err != nil {
			return nil, fmt.Errorf("spec.policy: %w", err)
		}
		return policy, nil
	}
	if errs := append(step.Validate(spec.Steps, path), outsideNamespace(spec.Steps, sweep.Namespace, path)...); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return policies.FromSteps(sweep.Name, spec.Steps)
}

// execute carries out one run. It returns no report if nothing was started.
func (j *job) execute(ctx context.Context, hub *Options, reports folder, run *v1.Run, reason string) (*report.Report, error) {
	policy, settings := j.policy, j.inventory
	var previous *report.Report
	if run.Continues != "" {
		var err error
		if previous, err = report.Load(reports.path(run.Continues)); err != nil {
			return nil, fmt.Errorf("read the report to continue: %w", err)
		}
		if policy, err = hub.Catalog.Reopen(previous.Policy); err != nil {
			return nil, err
		}
		settings = previous.Inventory
	} else if run.Trigger == v1.TriggerRetryRequest {
		return nil, fmt.Errorf("there is no report to retry: start a run with the annotation %s", v1.RunAnnotation)
	}

	members, err := openInventory(settings, hub)
	if err != nil {
		return nil, err
	}
	defer members.Close()
	engine := fleet.Engine{Inventory: members, Policy: confined{Policy: policy, namespace: hub.Namespace, trust: hub.Trust}, Options: j.options}
	engine.Options.ReportPath, engine.Options.Force, engine.Options.Reason = reports.path(run.Report), run.Force, reason
	switch {
	case previous != nil:
		return engine.Retry(ctx, previous, fleet.RetryOptions{Names: run.Clusters, DryRun: run.Mode != v1.ModeRun && previous.Mode == report.ModeRun})
	case run.Mode == v1.ModeRun:
		return engine.Run(ctx, j.selection)
	default:
		return engine.Plan(ctx, j.selection, report.PinObjects)
	}
}

// openInventory takes only the layout from the settings. Where to look, and what to trust, is for the hub to say.
func openInventory(layout inventory.Settings, hub *Options) (*inventory.Inventory, error) {
	switch layout.From {
	case "secrets", "kyma", "capi", "argocd":
	default:
		return nil, fmt.Errorf("from: %s is not for a Sweep, which reads no file and no other namespace", layout.From)
	}
	config, err := fenced(hub.Config, hub.Namespace)
	if err != nil {
		return nil, err
	}
	return inventory.Open(
		inventory.Settings{From: layout.From, Namespace: hub.Namespace, SecretSelector: layout.SecretSelector, SecretKey: layout.SecretKey},
		inventory.Options{HubConfig: config, Trust: hub.Trust, Connection: hub.Connection},
	)
}
