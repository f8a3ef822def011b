package executor

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// skipped is the outcome of an object that is left, and not reported.
const skipped result.ObjectOutcome = ""

// controlNamespaces hold Kubernetes' own objects.
var controlNamespaces = []string{metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease"}

// finding says why an object is left as it is.
type finding struct {
	outcome result.ObjectOutcome
	cause   result.Cause
	message string
	// forceable says that --force would help.
	forceable bool
}

func keptf(cause result.Cause, format string, args ...any) finding {
	return finding{outcome: result.ObjectKept, cause: cause, message: fmt.Sprintf(format, args...)}
}

func blockedf(cause result.Cause, format string, args ...any) finding {
	return finding{outcome: result.ObjectBlocked, cause: cause, message: fmt.Sprintf(format, args...)}
}

func stuckf(cause result.Cause, format string, args ...any) finding {
	return finding{outcome: result.ObjectStuck, cause: cause, message: fmt.Sprintf(format, args...)}
}

// judge says whether a target that was read again after a conflict may still be written to.
type judge func(context.Context, *item) bool

// judge notes the targets that must be left alone, and returns the others.
func (p *pass) judge(ctx context.Context, t *task, targets []*item) ([]*item, judge, error) {
	var unkept, open []*item
	for _, it := range targets {
		f, kept, err := p.keeps(ctx, t, it)
		switch {
		case err != nil:
			return nil, nil, err
		case kept:
			p.leave(t, it, f)
		case !p.doomed[it.UID]:
			unkept = append(unkept, it)
		}
	}
	if len(unkept) == 0 {
		return nil, nil, nil
	}
	guards, err := p.openGuards(ctx, t, unkept)
	if err != nil {
		return nil, nil, err
	}
	for _, it := range unkept {
		if f, held := guards.hold(it); held {
			p.leave(t, it, f)
		} else if f, held := p.unplanned(t, it); held {
			p.leave(t, it, f)
		} else {
			open = append(open, it)
		}
	}
	return open, func(ctx context.Context, it *item) bool {
		wanted, _ := t.wants(it)
		_, protected, err := p.protection(ctx, t, it)
		_, held := guards.hold(it)
		return wanted && !protected && !held && err == nil
	}, nil
}

// leave notes a target that may not be touched, and the force that it is thereby spared.
func (p *pass) leave(t *task, it *item, f finding) {
	p.find(t, it, f)
	if p.Force && it.Terminating() && f.outcome != skipped && len(t.forceable(it.Object)) > 0 {
		p.withheld = append(p.withheld, p.decision(t, it, result.ActionWithheld, t.forceable(it.Object), f.message))
	}
}

// protection is all that can hold an object without a look at other objects.
func (p *pass) protection(ctx context.Context, t *task, it *item) (finding, bool, error) {
	f, held, err := p.keeps(ctx, t, it)
	if !held && err == nil {
		f, held = p.unplanned(t, it)
	}
	return f, held, err
}

// keeps says whether an object is to be kept, be it a target or something that would go with one.
func (p *pass) keeps(ctx context.Context, t *task, it *item) (_ finding, kept bool, _ error) {
	if key := step.KeptBy(it, t.marks, time.Now()); key != "" {
		return keptf(result.CauseKeepMark, "it is marked %s; take the mark off to let it go", key), true, nil
	}
	if it.selector != nil {
		if ref := it.selector.ref(it.Object); ref != nil && ref.Keep != "" {
			return keptf(result.CausePolicy, "%s", ref.Keep), true, nil
		}
	}
	if f, kept := p.keptByPolicy[it.UID]; kept && it.selector == nil {
		return f, true, nil
	}
	if t.verb != step.Delete {
		return finding{}, false, nil
	}
	if it.Resource.Is(kube.Namespaces) && (it.Name == metav1.NamespaceDefault || slices.Contains(controlNamespaces, it.Name)) {
		return keptf(result.CauseSystemNamespace, "it is a system namespace, which is never deleted"), true, nil
	}
	if it.selector != nil && slices.Contains(controlNamespaces, it.Namespace) &&
		step.IsBuiltIn(it.Resource.GroupResource()) && !it.selector.namesNamespace(it.Object) {
		return keptf(result.CauseSystemNamespace, "it is in a system namespace; name %s in the target to include it", it.Namespace), true, nil
	}
	own, err := p.isOwnAccess(ctx, t.cluster, it)
	return keptf(result.CauseOwnAccess, "this run's own access depends on it; remove it with other credentials"), own, err
}

// unplanned says whether pinning rules an object out.
func (p *pass) unplanned(t *task, it *item) (finding, bool) {
	if !p.PinObjects || p.approved[it.UID] || t.verb != step.Delete && p.editable[it.UID] || it.selector == nil && isIncidental(it.Object) {
		return finding{}, false
	}
	return finding{outcome: result.ObjectUnplanned, cause: result.CauseUnplanned, message: "it is not in the approved plan; make a new plan to include it"}, true
}

// isIncidental reports whether controllers make and remake such an object, so that no plan could list it.
func isIncidental(o *kube.Object) bool {
	resource := o.Resource.String()
	return metav1.GetControllerOfNoCopy(o) != nil || resource == "endpoints" || resource == "leases.coordination.k8s.io" ||
		resource == "configmaps" && o.Name == "kube-root-ca.crt" || resource == "serviceaccounts" && o.Name == "default"
}
