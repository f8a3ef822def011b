// Package fleet tears down many members at once. Plan, Run, Apply and Retry are one engine with different
// inputs; each writes a report, and a journal while it is under way.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
)

// Engine applies one policy to the members of one inventory.
//
// Its methods return an error and no report if nothing was started, and both if the report could not be
// stored. A member's failure is an outcome in the report, not an error. When the context ends, nothing new
// is started, bypasses are undone, and the report is written.
type Engine struct {
	Inventory *inventory.Inventory
	Policy    policies.Policy
	Options   Options
}

// Plan reports what Run would remove, and writes to no cluster.
func (e *Engine) Plan(ctx context.Context, selection inventory.Selection, pin report.Pin) (*report.Report, error) {
	if pin != report.PinObjects && pin != report.PinClusters {
		return nil, fmt.Errorf("cannot pin %q: use %s or %s", pin, report.PinObjects, report.PinClusters)
	}
	return e.fresh(ctx, "plan", report.Report{Mode: report.ModePlan, Pin: pin, Selection: selection})
}

// Run removes what the policy selects, with nothing pinned.
func (e *Engine) Run(ctx context.Context, selection inventory.Selection) (*report.Report, error) {
	return e.fresh(ctx, "run", report.Report{Mode: report.ModeRun, Selection: selection})
}

func (e *Engine) fresh(ctx context.Context, command string, r report.Report) (*report.Report, error) {
	if err := r.Selection.Validate(); err != nil {
		return nil, err
	}
	r.APIVersion, r.Kind, r.Policy = report.APIVersion, report.Kind, e.Policy.Saved()
	s, err := e.newSweep(ctx, command, r)
	if err != nil {
		return nil, err
	}
	selected, err := s.report.Selection.Select(s.listed, s.now)
	if err != nil {
		return nil, fmt.Errorf("%w (looked at %s)", err, e.Inventory.Where())
	}
	var ineligible error
	for _, m := range selected {
		c := result.Cluster{Name: m.Name, Labels: m.Labels, Created: m.Created.UTC(), Run: s.id}
		c.Expires, _ = s.policyMember(m).Expiry() // a policy that depends on the mark reports a bad one
		if stop := s.passOver(m); stop != nil {
			ineligible = fmt.Errorf("%s: %w", m.Name, stop)
			c.Outcome, c.Reason, c.Message = stop.Outcome, stop.Cause, stop.Message
		} else {
			s.queue, c.NoticeUntil = append(s.queue, len(s.report.Clusters)), s.noticeUntil(m)
		}
		s.report.Clusters = append(s.report.Clusters, c)
	}
	switch {
	case len(s.queue) > 0 || e.Options.AllowEmpty:
		return s.execute(ctx)
	case len(selected) > 0:
		return nil, fmt.Errorf("no member is eligible for %s, of %d selected (looked at %s); for example %w",
			r.Policy.Name, len(selected), e.Inventory.Where(), ineligible)
	case len(s.listed) == 0:
		return nil, fmt.Errorf("no member is selected, because there are no %s: check --from and -n, "+
			"or pass --allow-empty if that is expected", e.Inventory.Where())
	default:
		return nil, fmt.Errorf("no member is selected among the %d %s: `fleetsweep clusters` shows their labels and ages; "+
			"pass --allow-empty if that is expected", len(s.listed), e.Inventory.Where())
	}
}

// Apply carries out a plan, and no more. Nothing is touched in a member that the plan did not finish.
// Names, if there are any, narrow the plan to those members.
func (e *Engine) Apply(ctx context.Context, plan *report.Report, names ...string) (*report.Report, error) {
	if plan.Mode != report.ModePlan {
		return nil, errors.New("this is the report of a run, not a plan: use retry, or make a plan")
	}
	if err := checkNames(plan, names); err != nil {
		return nil, err
	}
	s, err := e.newSweep(ctx, "apply", *plan)
	if err != nil {
		return nil, err
	}
	s.pinned, s.report.Mode, s.report.LastRun().Digest = true, report.ModeRun, plan.Digest()
	for i := range s.report.Clusters {
		if approve(plan, &s.report.Clusters[i]) {
			s.queue = append(s.queue, i)
		}
	}
	// The names stay out of the selection, where they would make a member due that no longer is.
	s.report.LastRun().Clusters = names
	s.narrowQueue(sets.New(names...))
	// The members with something to remove make the better canaries.
	slices.SortStableFunc(s.queue, func(a, b int) int { return rank(&plan.Clusters[a]) - rank(&plan.Clusters[b]) })
	return s.execute(ctx)
}

// RetryOptions narrow a retry.
type RetryOptions struct {
	// Names are the members to retry, finished or not. The default is those that did not finish.
	Names []string
	// DryRun gives a plan of the retry, with what force would strip.
	DryRun bool
}

// Retry works on members of an earlier report again, in its mode and with its pinning. The new report carries
// over every member and every decision.
func (e *Engine) Retry(ctx context.Context, previous *report.Report, options RetryOptions) (*report.Report, error) {
	if err := checkNames(previous, options.Names); err != nil {
		return nil, err
	}
	named := sets.New(options.Names...)
	var queue []int
	for i := range previous.Clusters {
		c := &previous.Clusters[i]
		if named.Has(c.Name) || len(named) == 0 && (!c.Outcome.Finished() || c.NeedsUndo()) {
			queue = append(queue, i)
		}
	}

	s, err := e.newSweep(ctx, "retry", *previous)
	if err != nil {
		return nil, err
	}
	s.queue, s.pinned = queue, previous.Mode == report.ModeRun && previous.Pin != ""
	if options.DryRun || previous.Mode == report.ModePlan {
		s.report.Mode, s.report.LastRun().DryRun = report.ModePlan, true
		if s.report.Pin == "" {
			s.report.Pin = report.PinObjects
		}
	}
	for _, i := range queue {
		if c := &s.report.Clusters[i]; previous.Mode == report.ModePlan {
			clearPlan(previous, c)
			if !hasRun(previous) {
				c.Steps = nil
			}
		}
	}
	s.narrowQueue(nil)
	return s.execute(ctx)
}

func now() time.Time { return time.Now().UTC() }
