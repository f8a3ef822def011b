package executor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// maxBypasses is how often one webhook is bypassed where something keeps taking the bypass out.
const maxBypasses = 3

type webhookKey struct {
	cluster *kube.Cluster
	name    string
}

// bypassDeadWebhooks takes this identity past each dead webhook that the task names, and that a write to
// one of the targets has failed on.
func (p *pass) bypassDeadWebhooks(ctx context.Context, t *task, targets []*item) error {
	failed := map[string][]*attempt{}
	for _, it := range targets {
		if admission, ok := kube.AsAdmission(t.refusal(it.UID)); ok && !admission.Denied {
			failed[admission.Webhook] = append(failed[admission.Webhook], t.attempts[it.UID])
		}
	}
	if len(failed) == 0 || t.Force == nil || len(t.Force.Webhooks) == 0 {
		return nil
	}
	dead, err := p.deadWebhooks(t.cluster, func(hook *webhook) bool {
		return failed[hook.Name] != nil && t.mayBypass(hook) && len(p.bypassed[webhookKey{t.cluster, hook.Name}]) < maxBypasses
	})
	if err != nil || len(dead) == 0 {
		return err
	}
	for _, hook := range dead {
		if err := p.bypass(ctx, t, hook); err != nil {
			return err
		}
		for _, a := range failed[hook.Name] {
			a.tries, a.forces, a.refusal = 0, 0, nil
		}
	}
	return errReadAgain
}

func (t *task) mayBypass(hook *webhook) bool {
	return t.Force.Bypasses(hook.configuration.Name, hook.Name) && step.KeptBy(hook.configuration, t.marks, time.Now()) == ""
}

// bypassIsPending reports whether a write failed on a webhook whose bypass may not have taken effect yet.
func (p *pass) bypassIsPending(t *task, err error) bool {
	admission, ok := kube.AsAdmission(err)
	times := p.bypassed[webhookKey{t.cluster, admission.Webhook}]
	return ok && !admission.Denied && len(times) > 0 && time.Since(times[len(times)-1]) < admissionLag
}

func (p *pass) bypass(ctx context.Context, t *task, hook *webhook) error {
	user, err := t.cluster.Reader.User(ctx)
	if err != nil {
		return err
	}
	// Members that share the hub's webhooks each have a condition of their own to take out again.
	member := sha256.Sum256([]byte(p.Record.Name))
	condition := admissionv1.MatchCondition{
		Name:       fmt.Sprintf("fleetsweep.io/bypass-%s-%x", p.Record.Run, member[:4]),
		Expression: "request.userInfo.username != " + strconv.Quote(user.Username),
	}
	decision := result.Decision{
		Ref: (&item{Object: hook.configuration}).ref(t), Action: result.ActionBypassed, Step: t.Name, Run: p.Record.Run, Time: time.Now().UTC(),
		Reason: fmt.Sprintf("webhook %s was still dead after the wait, and the policy names it; it was bypassed for %s alone", hook.Name, user.Username),
		Bypass: &result.Bypass{Webhook: hook.Name, Condition: condition.Name},
	}
	if err := p.commit(result.Event{Decisions: []result.Decision{decision}}); err != nil {
		return err
	}
	// A patch that was cut off might land after the undo has looked for it.
	ctx, cancel := outlive(ctx)
	defer cancel()
	err = setCondition(ctx, t.cluster, decision, &condition)
	key := webhookKey{t.cluster, hook.Name}
	if err == nil {
		decision.Confirmed = true
		p.append(result.Event{Decisions: []result.Decision{decision}})
		p.bypassed[key] = append(p.bypassed[key], time.Now())
	} else if _, refused := errors.AsType[*kube.Error](err); refused && !kube.MaybeApplied(err) && len(p.bypassed[key]) == 0 {
		p.append(result.Event{Retracted: []result.Decision{decision}})
	}
	return err
}

type undoKey struct{}

// IsUndoing reports whether a request is part of putting a webhook back, which goes on even in a member
// that has stopped being eligible.
func IsUndoing(ctx context.Context) bool { return ctx.Value(undoKey{}) != nil }

// undo takes out every bypass that may be in place on the given clusters.
func (r *run) undo(ctx context.Context, sides ...step.Side) error {
	if r.DryRun {
		return nil
	}
	ctx, cancel := outlive(context.WithValue(ctx, undoKey{}, true))
	defer cancel()
	var stop error
	for _, d := range r.ledger.Decisions() {
		if !d.NeedsUndo() || !slices.Contains(sides, cmp.Or(d.On, step.Member)) {
			continue
		}
		err := errors.New("there is no connection")
		if cluster := r.cluster(d.On); cluster != nil {
			err = setCondition(ctx, cluster, d, nil)
		}
		if err != nil && !errors.Is(err, kube.ErrNotFound) {
			stop = result.Stopf(result.Failed, result.CauseBypassInPlace, "webhook %s may still be bypassed: retry, or take matchCondition %s out of %s (%s)",
				d.Bypass.Webhook, d.Bypass.Condition, d.Ref, Explain(err).Message)
			continue
		}
		delete(r.bypassed, webhookKey{r.cluster(d.On), d.Bypass.Webhook})
		restored := *d.Bypass
		restored.Restored, d.Bypass = true, &restored
		r.append(result.Event{Decisions: []result.Decision{d}})
	}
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
	resource := webhookConfigurations[0]
	if d.Kind != resource.Kind {
		resource = webhookConfigurations[1]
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
		if !isChurn(err) && !apierrors.IsInvalid(err) || backoff.Steps == 0 {
			return err
		}
		if err := kube.Sleep(ctx, min(backoff.Step(), time.Second)); err != nil {
			return err
		}
	}
}

func conditionPatch(configuration *kube.Object, bypass *result.Bypass, condition *admissionv1.MatchCondition) ([]kube.Operation, error) {
	hooks, err := webhooksOf(configuration)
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
