package act

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// admissionLag is how long the API servers may take to notice a bypass.
const admissionLag = 10 * time.Second

// ErrAbandon is the cause to end a context with when a process has lost the right to act.
var ErrAbandon = errors.New("the run was abandoned")

type webhookKey struct {
	side step.Side
	name string
}

// Bypass journals a bypass, and adds its condition to the webhook.
func (a *Actor) Bypass(ctx context.Context, action decide.Bypass) error {
	a.loader.Reset()
	decision, key := action.Decision, webhookKey{action.Step.Side(), action.Decision.Bypass.Webhook}
	if err := a.recorder.Commit(result.Event{Decisions: []result.Decision{decision}}); err != nil {
		return err
	}
	// A patch that was cut off might land after Restore has looked for it.
	ctx, cancel := outlive(ctx)
	defer cancel()
	err := setCondition(ctx, a.clusters.On(key.side), decision, &action.Condition)
	if _, refused := errors.AsType[*kube.Error](err); err == nil {
		decision.Confirmed, a.bypassed[key] = true, time.Now()
		a.recorder.Append(result.Event{Decisions: []result.Decision{decision}})
	} else if refused && !kube.MaybeApplied(err) && a.bypassed[key].IsZero() {
		a.recorder.Append(result.Event{Retracted: []result.Decision{decision}})
	}
	return err
}

// bypassIsPending reports whether a write failed on a webhook whose bypass may not have taken effect yet.
func (a *Actor) bypassIsPending(side step.Side, err error) bool {
	admission, ok := kube.AsAdmission(err)
	return ok && !admission.Denied && time.Since(a.bypassed[webhookKey{side, admission.Webhook}]) < admissionLag
}

// Restore takes out every bypass that may be in place on one cluster. It goes on for a while after ctx has ended.
func (a *Actor) Restore(ctx context.Context, side step.Side) error {
	ctx, cancel := outlive(ctx)
	defer cancel()
	var stop error
	for _, d := range a.recorder.ledger.Decisions() {
		if !d.NeedsUndo() || cmp.Or(d.On, step.Member) != side {
			continue
		}
		err := errors.New("there is no connection")
		if cluster := a.clusters.On(side); cluster != nil {
			err = setCondition(ctx, cluster, d, nil)
		}
		if err != nil && !errors.Is(err, kube.ErrNotFound) {
			stop = result.Stopf(result.Failed, result.CauseBypassInPlace, "webhook %s may still be bypassed: retry, or take matchCondition %s out of %s (%s)",
				d.Bypass.Webhook, d.Bypass.Condition, d.Ref, diagnose.Explain(err).Message)
			continue
		}
		d.Bypass = &result.Bypass{Webhook: d.Bypass.Webhook, Condition: d.Bypass.Condition, Restored: true}
		a.recorder.Append(result.Event{Decisions: []result.Decision{d}})
	}
	maps.DeleteFunc(a.bypassed, func(key webhookKey, _ time.Time) bool { return key.side == side })
	return stop
}

// outlive returns a context that goes on for a while after ctx has ended, unless the run was abandoned.
func outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	const extension = 20 * time.Second
	if errors.Is(context.Cause(ctx), ErrAbandon) {
		return context.WithCancel(ctx)
	}
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), ErrAbandon) {
			_ = kube.Sleep(longer, extension)
		}
		cancel()
	})
	return longer, func() { stop(); cancel() }
}

// setCondition adds a decision's matchCondition to its webhook or, given nil, takes it out.
func setCondition(ctx context.Context, cluster *kube.Cluster, d result.Decision, condition *admissionv1.MatchCondition) error {
	resource := impact.WebhookConfigurations[0]
	if d.Kind != resource.Kind {
		resource = impact.WebhookConfigurations[1]
	}
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 20}
	for {
		configuration, err := cluster.Reader.Get(ctx, resource, "", d.Name)
		if err != nil {
			return err
		}
		operations, err := conditionPatch(configuration, d.Bypass, condition)
		if err != nil || len(operations) == 0 {
			return err
		}
		// A patch by index that no longer fits is invalid before it is in conflict.
		err = cluster.Writer.Edit(ctx, configuration, operations...)
		if !kube.IsChanged(err) && !apierrors.IsInvalid(err) || backoff.Steps == 0 {
			return err
		}
		if err := kube.Sleep(ctx, min(backoff.Step(), time.Second)); err != nil {
			return err
		}
	}
}

func conditionPatch(configuration *kube.Object, bypass *result.Bypass, condition *admissionv1.MatchCondition) ([]kube.Operation, error) {
	hooks, err := impact.WebhooksOf(configuration)
	i := slices.IndexFunc(hooks, func(hook admissionv1.ValidatingWebhook) bool { return hook.Name == bypass.Webhook })
	if err != nil || i < 0 {
		return nil, err
	}
	conditions := hooks[i].MatchConditions
	at := slices.IndexFunc(conditions, func(c admissionv1.MatchCondition) bool { return c.Name == bypass.Condition })
	switch {
	case (at >= 0) == (condition != nil):
		return nil, nil
	case condition == nil:
		conditions = slices.Delete(conditions, at, at+1)
	default:
		conditions = append(conditions, *condition)
	}
	value, err := json.Marshal(conditions)
	return []kube.Operation{{Op: "add", Path: fmt.Sprintf("/webhooks/%d/matchConditions", i), Value: value}}, err
}
