package executor

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// survey looks at every step before anything is written, so that a run does not find out half-way that it
// has the wrong cluster, too many targets, or too few permissions.
func (p *pass) survey(ctx context.Context) error {
	if admit := p.Admit; admit != nil {
		id, waited, err := admit(ctx)
		if p.Record.ID = id; err != nil {
			return err
		}
		if p.Admit = nil; waited {
			return errReadAgain
		}
	}

	var needs []need
	all := map[types.UID]bool{}
	for _, t := range p.tasks {
		open, err := p.unprotectedTargets(ctx, t)
		if err != nil {
			return err
		}
		for _, it := range open {
			all[it.UID] = true
		}
		needs = append(needs, p.expect(t, open)...)
		for i := 0; p.Force && len(open) > 0 && i < len(t.first); i++ {
			dependents, err := p.unprotectedTargets(ctx, t.first[i])
			if err != nil {
				return err
			}
			needs = append(needs, p.expect(t.first[i], dependents)...)
		}
	}
	if len(all) > 0 || len(p.Record.Objects) > 0 {
		if waited, err := p.reserve(ctx); err != nil {
			return err
		} else if waited {
			return errReadAgain
		}
	}
	p.surveyed = true
	if err := p.checkMaxObjects(len(all)); err != nil {
		return err
	}
	p.prefetchCensus()
	return p.checkPermissions(ctx, needs)
}

// unprotectedTargets returns the targets that only a guard or a cascade could still hold.
func (p *pass) unprotectedTargets(ctx context.Context, t *task) ([]*item, error) {
	targets, err := p.selectTargets(t)
	if err != nil {
		return nil, err
	}
	var open []*item
	for _, it := range targets {
		switch f, held, err := p.protection(ctx, t, it); {
		case err != nil:
			return nil, err
		case !held:
			open = append(open, it)
		case f.cause == result.CausePolicy:
			p.keptByPolicy[it.UID] = f
		}
	}
	return open, nil
}

func (r *run) checkMaxObjects(count int) error {
	if r.MaxObjects == 0 || count <= r.MaxObjects {
		return nil
	}
	return result.Stopf(result.Blocked, result.CauseMaxObjects,
		"it has %d targets, and --max-objects is %d; narrow the policy, or raise the limit", count, r.MaxObjects)
}

// need is a verb that a task will use on some objects of one resource.
type need struct {
	task  *task
	verb  string
	items []*item
}

// expect notes what a task is going to need for its targets, and returns the permissions among that.
func (p *pass) expect(t *task, targets []*item) []need {
	var needs []need
	add := func(verb string, it *item) {
		i := slices.IndexFunc(needs, func(n need) bool { return n.verb == verb && n.items[0].Resource.Is(*it.Resource) })
		if i < 0 {
			i, needs = len(needs), append(needs, need{task: t, verb: verb})
		}
		needs[i].items = append(needs[i].items, it)
	}
	var deleted []*item
	for _, it := range targets {
		if t.verb == step.Delete && !it.Terminating() {
			add("delete", it)
			deleted = append(deleted, it)
		}
		if t.verb != step.Delete || p.Force && len(t.forceable(it.Object)) > 0 {
			add("patch", it)
		}
		if t.verb == step.Delete && it.Resource.Is(apiServices) {
			p.apiServices[it.Name] = t.index
		}
	}
	t.scan = scopeFor(deleted...)
	return needs
}

func (p *pass) checkPermissions(ctx context.Context, needs []need) error {
	denied := make([][]*item, len(needs))
	var group errgroup.Group
	for i, n := range needs {
		group.Go(func() (err error) {
			denied[i], err = n.denied(ctx, func(*item) kube.Access { return kube.Access{} },
				func(it *item) kube.Access { return kube.Access{Namespace: it.Namespace} },
				func(it *item) kube.Access { return kube.Access{Namespace: it.Namespace, Name: it.Name} })
			return err
		})
	}
	if err := group.Wait(); kube.IsConnectionFailure(err) {
		return err
	} else if err != nil {
		p.note("permissions could not be checked: " + Explain(err).Message)
		return nil
	}
	for i, n := range needs {
		for _, it := range denied[i] {
			request := kube.Error{Verb: n.verb, Resource: it.Resource, Namespace: it.Namespace}
			p.find(n.task, it, blockedf(result.CauseForbidden, "no permission to %s; grant it, and retry", request.Request()))
		}
	}
	if stop := stopFor(p.findings); stop != nil {
		return stop
	}
	return nil
}

// denied returns the objects on which the verb is not allowed. It asks about each scope in turn, from the
// widest, and only about what the one before did not allow.
func (n need) denied(ctx context.Context, scopes ...func(*item) kube.Access) ([]*item, error) {
	items := n.items
	for _, scope := range scopes {
		allowed := map[kube.Access]*bool{}
		var group errgroup.Group
		group.SetLimit(n.task.cluster.MaxInflight())
		for _, it := range items {
			access := scope(it)
			if allowed[access] != nil {
				continue
			}
			answer := new(bool)
			allowed[access] = answer
			access.Verb, access.Resource = n.verb, *it.Resource
			group.Go(func() (err error) {
				*answer, err = n.task.cluster.Reader.Allowed(ctx, access)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		items = slices.DeleteFunc(items, func(it *item) bool { return *allowed[scope(it)] })
	}
	return items, nil
}
