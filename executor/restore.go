package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/internal/act"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// DefaultRestoreWait is how long a restore waits for an old object to go, or for a webhook to start.
const DefaultRestoreWait = time.Minute

// RestoreJob brings back what was saved of one member.
type RestoreJob struct {
	// Record has the member's name.
	Record   result.Cluster
	Contents []*backup.Contents
	Options  backup.Options
	// Connect returns a cluster, once its ID has been checked.
	Connect func(context.Context, step.Side) (*kube.Cluster, error)
	// Journal is required unless DryRun is set.
	Journal Journal

	// DryRun plans, and writes nothing.
	DryRun bool
	// Wait is how long to keep trying what time may cure.
	Wait time.Duration
	// MaxObjects blocks a member that has more objects to write. Zero means no limit.
	MaxObjects int

	// Idle is given each wait to run, so that the caller can put the time to other use.
	Idle func(ctx context.Context, wait func()) error
	// Changed is called for each write that the server accepted, or may have. It must not block.
	Changed func()
}

// Restore carries out a job, and returns the member's record. Failure is an outcome, not an error.
func Restore(ctx context.Context, job RestoreJob) result.Cluster {
	r := &restoration{RestoreJob: job, restored: map[types.UID]result.Object{}}
	deadline := time.Now().Add(job.Wait)
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		again, err := r.round(ctx)
		if left := time.Until(deadline); err == nil && again && !job.DryRun && left > 0 {
			if err = job.Idle(ctx, func() { _ = kube.Sleep(ctx, min(pause, left)) }); err == nil {
				continue
			}
		}
		if err != nil && ctx.Err() != nil {
			err = Interrupted(ctx)
		}
		return r.conclude(err)
	}
}

// restoration is the state of one RestoreJob.
type restoration struct {
	RestoreJob
	// restored has what earlier rounds have restored, which a later round only finds to exist.
	restored map[types.UID]result.Object
}

// round looks at the clusters, and does all that can be done now. It reports whether another round may do more.
func (r *restoration) round(ctx context.Context) (again bool, _ error) {
	var (
		restorers []*act.Restorer
		writes    int
		// The hub's objects come back even if the member cannot be reached, since its credentials may be among them.
		unreached error
	)
	for _, contents := range r.Contents {
		restorer, err := r.plan(ctx, contents)
		if err != nil {
			unreached = err
			continue
		}
		restorers = append(restorers, restorer)
		for _, t := range restorer.Plan.Tasks {
			if t.Action != backup.Leave {
				writes++
			}
		}
	}
	again = r.record(restorers)
	if r.MaxObjects > 0 && writes > r.MaxObjects {
		return false, result.Stopf(result.Blocked, result.CauseMaxObjects,
			"it has %d objects to restore, and --max-objects is %d; narrow the restore, or raise the limit", writes, r.MaxObjects)
	}
	if r.DryRun || writes == 0 {
		return again, unreached
	}

	if err := r.Journal.Commit(result.Event{Cluster: r.Record.Name, Replace: &r.Record}); err != nil {
		return false, result.Stopf(result.Failed, result.CauseJournal, "the journal cannot be written (%v); make room, and restore again", err)
	}
	for _, restorer := range restorers {
		if err := restorer.Run(ctx); err != nil {
			r.record(restorers)
			return false, err
		}
	}
	return r.record(restorers), unreached
}

func (r *restoration) plan(ctx context.Context, contents *backup.Contents) (*act.Restorer, error) {
	cluster, err := r.Connect(ctx, contents.Side)
	if err != nil {
		return nil, err
	}
	live, err := lookFor(ctx, cluster, contents)
	if err != nil {
		return nil, err
	}
	return &act.Restorer{Cluster: cluster, Plan: contents.Plan(live, r.Options), Changed: r.Changed}, nil
}

// record puts the tasks as they stand into the member's record, and reports whether time may cure any of them.
func (r *restoration) record(restorers []*act.Restorer) (again bool) {
	if len(restorers) == 0 {
		return false
	}
	r.Record.Objects = nil
	for _, restorer := range restorers {
		for _, t := range restorer.Plan.Tasks {
			o := t.Record()
			if t.Err != nil {
				var curable bool
				o.Outcome = result.ObjectBlocked
				o.Cause, o.Message, curable = explainRefusal(t)
				again = again || curable
			}
			again = again || t.Action == backup.Wait

			switch earlier, restored := r.restored[o.UID]; {
			case o.Outcome == result.ObjectRestored:
				r.restored[o.UID] = o
			case o.Outcome == result.ObjectExists && restored:
				o = earlier
			case o.Outcome == result.ObjectPlanned && !r.DryRun:
				o.Outcome = result.ObjectPending
			}
			r.Record.Objects = append(r.Record.Objects, o)
		}
	}
	return again
}

func explainRefusal(t *backup.Task) (_ result.Cause, message string, curable bool) {
	admission, refused := kube.AsAdmission(t.Err)
	stop := Explain(t.Err)
	// A server or a webhook may quote the values that it refuses.
	secret := t.Resource.Is(kube.Secrets)
	if secret {
		admission.Detail = "its message is left out, since this is a Secret"
	}
	switch _, ownerless := errors.AsType[*backup.MissingOwnerError](t.Err); {
	case ownerless:
		return result.CauseOwnerGone, t.Err.Error(), false
	case refused && admission.Denied:
		return result.CauseWebhookDenied, fmt.Sprintf("%s refuses it: %.300s", admission.Webhook, admission.Detail), false
	case refused:
		return result.CauseWebhookFailing, fmt.Sprintf("webhook %s does not answer; restore again once it does", admission.Webhook), true
	case apierrors.IsNotFound(t.Err) && t.LacksCRD():
		return result.CauseDeletedSince, fmt.Sprintf("the cluster no longer serves %s; install or restore its CRD, and restore again", t.Resource), true
	case secret && stop.Cause == result.CauseError:
		stop.Message = fmt.Sprintf("the server refuses it (%s)", apierrors.ReasonForError(t.Err))
	}
	return stop.Cause, stop.Message, stop.Cause == result.CauseAPIService || stop.Cause == result.CauseConversion ||
		apierrors.IsNotFound(t.Err) || errors.Is(t.Err, kube.ErrNotFound) || apierrors.IsConflict(t.Err) || kube.IsServerFault(t.Err)
}

func (r *restoration) conclude(err error) result.Cluster {
	c := r.Record
	count := func(outcome result.ObjectOutcome) (n int) {
		for i := range c.Objects {
			if c.Objects[i].Outcome == outcome {
				n++
			}
		}
		return n
	}
	blame := func(outcome result.Outcome, objects result.ObjectOutcome) {
		first := c.Objects[slices.IndexFunc(c.Objects, func(o result.Object) bool { return o.Outcome == objects })]
		c.Outcome, c.Reason, c.Message = outcome, first.Cause, first.String()+": "+first.Message
		if others := count(objects) - 1; others > 0 {
			c.Message += fmt.Sprintf(" (and %d more)", others)
		}
	}

	c.Reason, c.Message, c.Notes = "", "", describeOmitted(c.Objects)
	switch {
	case errors.Is(err, backup.ErrDamaged):
		c.Outcome, c.Reason, c.Message = result.Failed, result.CauseBackup, err.Error()
	case err != nil:
		stop := Explain(err)
		c.Outcome, c.Reason, c.Message = stop.Outcome, stop.Cause, stop.Message
	case c.Has(result.ObjectBlocked):
		blame(result.Blocked, result.ObjectBlocked)
	case c.Has(result.ObjectPlanned), c.Has(result.ObjectStuck) && r.DryRun:
		c.Outcome = result.Planned
	case c.Has(result.ObjectStuck):
		blame(result.Stuck, result.ObjectStuck)
	case c.Has(result.ObjectRestored):
		c.Outcome = result.Restored
	default:
		c.Outcome = result.Clean
	}
	return c
}

// describeOmitted returns a sentence for each reason to omit objects.
func describeOmitted(objects []result.Object) (sentences []string) {
	var reasons []string
	alike := map[string][]*result.Object{}
	for i := range objects {
		o := &objects[i]
		if o.Outcome != result.ObjectOmitted {
			continue
		}
		reason := string(o.Cause)
		if o.Cause == result.CauseNotIncluded {
			reason = o.Message // each class has its own advice
		}
		if alike[reason] = append(alike[reason], o); len(alike[reason]) == 1 {
			reasons = append(reasons, reason)
		}
	}
	for _, reason := range reasons {
		first, others := alike[reason][0], ""
		if n := len(alike[reason]) - 1; n > 0 {
			others = fmt.Sprintf(", like %d more", n)
		}
		sentences = append(sentences, fmt.Sprintf("%s is omitted%s: %s", first.Ref, others, first.Message))
	}
	return sentences
}
