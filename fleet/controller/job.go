package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/fleet"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const inlinePolicy = "inline"

var errNoReport = errors.New("there is no report to retry: start a run with the annotation " + v1.RunAnnotation)

// job is a Sweep's spec, checked and in the engine's terms.
type job struct {
	policy    policies.Policy
	inventory inventory.Settings
	// namespaces are those of the inventory.
	namespaces []string
	selection  inventory.Selection
	options    fleet.Options
	schedule   *schedule
}

// newJob checks what the CRD's schema cannot. It sends no request.
func newJob(sweep *v1.Sweep, opts *Options) (_ *job, err error) {
	spec := &sweep.Spec
	j := &job{
		inventory: inventory.Settings{From: spec.From, SecretSelector: spec.SecretSelector, SecretKey: spec.SecretKey, AllNamespaces: len(spec.InventoryNamespaces) > 0},
		selection: selectionOf(spec),
		options: fleet.Options{
			MaxClusters: int(spec.MaxClusters), MaxObjects: int(spec.MaxObjects), Timeout: spec.Timeout.Or(0), Wait: spec.Wait,
			AllowEmpty: spec.Schedule != "", // On most nights, nothing may be due.
		},
	}
	if spec.Mode == v1.ModeRun && spec.MaxClusters < 1 {
		return nil, field.Required(field.NewPath("spec", "maxClusters"), "mode: run needs it")
	}
	if j.options.Backup, err = backupOptions(spec, opts); err != nil {
		return nil, err
	}
	if j.namespaces, err = inventoryNamespaces(spec, opts); err != nil {
		return nil, err
	}
	if j.policy, err = openPolicy(sweep, opts.Catalog); err != nil {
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

func selectionOf(spec *v1.SweepSpec) inventory.Selection {
	return inventory.Selection{Selector: spec.Selector, Names: spec.Clusters, All: spec.All, Exclude: spec.Exclude, OlderThan: spec.OlderThan}
}

func inventoryNamespaces(spec *v1.SweepSpec, opts *Options) ([]string, error) {
	if len(spec.InventoryNamespaces) == 0 {
		return []string{opts.Namespace}, nil
	}
	for i, namespace := range spec.InventoryNamespaces {
		if !slices.Contains(opts.InventoryNamespaces, namespace) {
			return nil, field.Forbidden(field.NewPath("spec", "inventoryNamespaces").Index(i), fmt.Sprintf(
				"the controller reads the inventory only in %s: whoever installs it can add %s to the chart's inventoryNamespaces",
				listNames(opts.InventoryNamespaces, maxListed), namespace))
		}
	}
	return spec.InventoryNamespaces, nil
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
func (j *job) execute(ctx context.Context, opts *Options, reports folder, run *v1.Run, options fleet.Options) (*report.Report, error) {
	options.ReportPath = reports.path(run.Report)
	options.Force, options.Wait, options.Exclude = run.Force, cmp.Or(run.Wait, options.Wait), run.Exclude
	if run.Continues != "" {
		return j.retry(ctx, opts, reports, run, options)
	}
	if run.Trigger == v1.TriggerRetryRequest {
		return nil, errNoReport
	}
	engine, err := openEngine(opts, j.policy, j.inventory, j.namespaces, options)
	if err != nil {
		return nil, err
	}
	defer engine.Inventory.Close()
	if run.Mode == v1.ModeRun {
		return engine.Run(ctx, j.selection)
	}
	return engine.Plan(ctx, j.selection, report.PinObjects)
}

func (j *job) retry(ctx context.Context, opts *Options, reports folder, run *v1.Run, options fleet.Options) (*report.Report, error) {
	previous, err := report.Load(reports.path(run.Continues))
	if err != nil {
		return nil, fmt.Errorf("read the report to continue: %w", err)
	}
	engine, err := reopenEngine(opts, previous, options)
	if err != nil {
		return nil, err
	}
	defer engine.Inventory.Close()
	if err := j.narrow(ctx, engine.Inventory, previous); err != nil {
		return nil, err
	}
	return engine.Retry(ctx, previous, fleet.RetryOptions{Names: run.Clusters, DryRun: run.Mode != v1.ModeRun && previous.Mode == report.ModeRun})
}

// narrow excludes from a report the members that the spec no longer selects. The spec's selection cannot take the
// place of the report's: one that names members, or has an age, would make more of them due.
func (j *job) narrow(ctx context.Context, members *inventory.Inventory, previous *report.Report) error {
	for i := range previous.Clusters {
		name, namespace := previous.Clusters[i].Name, previous.Inventory.Namespace
		if previous.Inventory.AllNamespaces {
			namespace, _, _ = strings.Cut(name, "/")
		}
		if !slices.Contains(j.namespaces, namespace) {
			previous.Selection.Exclude = append(previous.Selection.Exclude, name)
		}
	}
	if equality.Semantic.DeepEqual(j.selection, previous.Selection) {
		return nil
	}
	listed, err := members.List(ctx)
	if err != nil {
		return fmt.Errorf("list %s: %w", members.Where(), err)
	}
	now, excluded := time.Now(), sets.New(previous.Selection.Exclude...)
	// A member whose entry is gone may still have steps left on the hub.
	present := sets.New[string]()
	for _, m := range listed {
		present.Insert(m.Name)
	}
	for i := range previous.Clusters {
		if c := &previous.Clusters[i]; !present.Has(c.Name) && j.selection.FitsGone(c.Name, c.Labels) != nil {
			excluded.Insert(c.Name)
		}
	}
	// A misspelt name would expose the member that was meant.
	added := inventory.Selection{All: true, Exclude: sets.List(sets.New(j.selection.Exclude...).Difference(excluded))}
	if _, err := added.Select(listed, now); err != nil {
		return err
	}
	excluded.Insert(added.Exclude...)
	for _, m := range listed {
		if previous.Selection.Fits(m, now) == nil && j.selection.Fits(m, now) != nil {
			excluded.Insert(m.Name)
		}
	}
	previous.Selection.Exclude = sets.List(excluded)
	return nil
}
