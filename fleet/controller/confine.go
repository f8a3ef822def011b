package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const reasonOutside = "outside-namespace"

// confined is a policy that blocks a member whose steps would look beyond one namespace of the hub. The
// namespaceFilter is not enough: a guard would see nothing in other namespaces, and so would pass.
type confined struct {
	policies.Policy
	namespace string
	trust     kube.Trust
}

func (c confined) Resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	resolution, err := c.Policy.Resolve(ctx, env)
	if err != nil {
		return resolution, err
	}
	if errs := outsideNamespace(resolution.Steps, c.namespace, field.NewPath("steps")); len(errs) > 0 {
		return policies.Resolution{}, &policies.Refusal{Reason: reasonOutside, Message: errs[0].Error()}
	}
	// A member's first lists are normally sent together with the request for its ID. Inline steps wait for the ID,
	// because the member may turn out to be the hub.
	if c.Saved().Origin == policies.OriginSteps && slices.ContainsFunc(resolution.Steps, func(s step.Step) bool { return s.Needs(step.Member) }) {
		if _, err := env.Connect(ctx, step.Member); err != nil {
			return policies.Resolution{}, err
		}
	}
	for i := range resolution.Steps {
		s := &resolution.Steps[i]
		for j := range s.Unless {
			if guard := &s.Unless[j]; guard.Via != nil && looksOnHub(s, guard) {
				if err := c.requireOtherCluster(ctx, env, guard.Via); err != nil {
					return policies.Resolution{}, err
				}
			}
		}
	}
	return resolution, nil
}

// requireOtherCluster fails unless the kubeconfig is seen to lead to another cluster than the hub.
func (c confined) requireOtherCluster(ctx context.Context, env policies.Env, via *step.SecretKey) error {
	hub, err := env.Connect(ctx, step.Hub)
	if err != nil {
		return err
	}
	own, err := hub.Identify(ctx)
	if err != nil {
		return err
	}
	other, err := c.identify(ctx, hub, via)
	if err != nil {
		return fmt.Errorf("via Secret %s: %w", via.Name, err)
	}
	if other.UID == own.UID {
		return &policies.Refusal{Reason: reasonOutside, Message: fmt.Sprintf("the Secret %s leads back to the hub, and %s", via.Name, confinedTo(c.namespace))}
	}
	return nil
}

func (c confined) identify(ctx context.Context, hub *kube.Reader, via *step.SecretKey) (*kube.Object, error) {
	cluster, err := executor.ConnectVia(ctx, hub, via, c.trust, kube.Options{})
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	return cluster.Reader.Identify(ctx)
}

// outsideNamespace lists what the steps name on the hub that is not plainly within the namespace.
func outsideNamespace(steps []step.Step, namespace string, path *field.Path) (errs field.ErrorList) {
	check := func(t *step.Target, at *field.Path) {
		if !isWithin(t, namespace) {
			errs = append(errs, field.Forbidden(at, fmt.Sprintf("%s: write namespaces: [%s]", confinedTo(namespace), namespace)))
		}
	}
	for i := range steps {
		s, at := &steps[i], path.Index(i)
		for j := range s.Unless {
			switch guard, at := &s.Unless[j], at.Child("unless").Index(j); {
			case !looksOnHub(s, guard):
			case guard.Via == nil:
				check(&guard.Exists, at.Child("exists"))
			case guard.Via.Namespace != namespace:
				errs = append(errs, field.Forbidden(at.Child("via", "namespace"), confinedTo(namespace)))
			}
		}
		for j := range s.Removes {
			if removal := &s.Removes[j]; cmp.Or(removal.On, s.Side()) == step.Hub {
				check(&removal.Objects, at.Child("removes").Index(j).Child("objects"))
			}
		}
		if s.Side() != step.Hub {
			continue
		}
		verb, targets := s.Action()
		for j := range targets {
			check(&targets[j], at.Child(string(verb)).Index(j))
		}
		if s.Force == nil {
			continue
		}
		for j := range s.Force.First {
			check(&s.Force.First[j].Target, at.Child("force", "first").Index(j))
		}
		if len(s.Force.Webhooks) > 0 {
			errs = append(errs, field.Forbidden(at.Child("force", "webhooks"), confinedTo(namespace)+", and webhooks are cluster-scoped"))
		}
	}
	return errs
}

func looksOnHub(s *step.Step, guard *step.Guard) bool { return cmp.Or(guard.On, s.Side()) == step.Hub }

func isWithin(t *step.Target, namespace string) bool {
	return len(t.Namespaces)+len(t.Objects) > 0 &&
		!slices.ContainsFunc(t.Namespaces, func(name string) bool { return name != namespace }) &&
		!slices.ContainsFunc(t.Objects, func(ref step.ObjectRef) bool { return ref.Namespace != namespace })
}
