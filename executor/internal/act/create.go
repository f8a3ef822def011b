package act

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Record journals decisions that need no write.
func (a *Actor) Record(_ context.Context, action decide.Record) error {
	return a.recorder.Commit(action.Event)
}

// Create journals the decision to create an object, and creates it. A refusal stops the member.
func (a *Actor) Create(ctx context.Context, action decide.Create) error {
	a.loader.DropSearches()
	a.loader.Reset()
	intent := []result.Decision{action.Decision}
	if err := a.recorder.Commit(result.Event{Reached: action.Step.Index, Decisions: intent}); err != nil {
		return err
	}
	created, err := a.clusters.On(action.Step.Side()).Writer.Create(ctx, &action.Resource, action.Manifest, "fleetsweep")
	if a.hooks.Changed != nil && (err == nil || kube.MaybeApplied(err)) {
		a.hooks.Changed()
	}
	switch {
	case err == nil:
		return a.recorder.Commit(result.Event{Retracted: intent, Decisions: action.Confirmed(created.UID)})
	case apierrors.IsAlreadyExists(err): // an earlier attempt of the same request got through, and the next read finds it
		return nil
	case kube.IsConnectionFailure(err) || ctx.Err() != nil:
		return err
	case !kube.MaybeApplied(err):
		a.recorder.Append(result.Event{Retracted: intent})
	}
	return result.Stopf(result.Failed, result.CauseNotCreated, "%s cannot be created: %s; %s", action.Decision.Ref, withoutValues(err), action.Advice)
}

// withoutValues says why a create was refused. The server's own message may quote the manifest.
func withoutValues(err error) string {
	if admission, ok := kube.AsAdmission(err); ok && admission.Denied {
		return "admission rule " + admission.Webhook + " denies it"
	} else if ok {
		return "calls to webhook " + admission.Webhook + " fail"
	}
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return "the server did not accept it"
	}
	var fields []string
	for i := 0; refusal.ErrStatus.Details != nil && i < len(refusal.ErrStatus.Details.Causes); i++ {
		fields = append(fields, refusal.ErrStatus.Details.Causes[i].Field)
	}
	return strings.TrimSpace("the server answers " + string(refusal.ErrStatus.Reason) + " " + strings.Join(fields, ", "))
}
