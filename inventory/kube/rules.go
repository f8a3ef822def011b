package kube

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
)

const (
	// noNamespace cannot be the name of a namespace, so a review of it has only the rules that hold everywhere.
	noNamespace = "fleetsweep.all-namespaces"
	// rulesLifetime bounds how long a change of roles goes unnoticed.
	rulesLifetime = time.Minute
)

var rulesReviews = Resource{Group: authorizationv1.GroupName, Version: "v1", Name: "selfsubjectrulesreviews", Kind: "SelfSubjectRulesReview"}

// rules are what the server says that the caller may do in one namespace, or in all.
type rules authorizationv1.SubjectRulesReviewStatus

// rulesCache asks for the rules of each namespace once.
type rulesCache struct {
	mu      sync.Mutex
	session *session
	since   time.Time
	reviews map[string]*batch[rules]
}

// rulesIn returns the caller's rules in a namespace or, for "", in all. If the server does not say, they are incomplete.
func (r *Reader) rulesIn(ctx context.Context, namespace string) rules {
	c := &r.rules
	c.mu.Lock()
	if s := r.cluster.session.Load(); s != c.session || time.Since(c.since) > rulesLifetime {
		c.session, c.since, c.reviews = s, time.Now(), map[string]*batch[rules]{}
	}
	asked := c.reviews[namespace]
	if asked == nil {
		asked = &batch[rules]{done: make(chan struct{})}
		c.reviews[namespace] = asked
		// Several callers share the answer, so none of their contexts may cut it short.
		go func() {
			defer close(asked.done)
			asked.value = r.reviewRules(r.cluster.life, cmp.Or(namespace, noNamespace))
		}()
	}
	c.mu.Unlock()
	select {
	case <-asked.done:
		return asked.value
	case <-ctx.Done():
		return rules{Incomplete: true}
	}
}

func (r *Reader) reviewRules(ctx context.Context, namespace string) rules {
	answer := authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
	err := review(ctx, r, &rulesReviews, &answer)
	answer.Status.Incomplete = answer.Status.Incomplete || err != nil
	return rules(answer.Status)
}

// grant reports whether one of the rules allows the access.
func (r rules) grant(access Access) bool {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	return slices.ContainsFunc(r.ResourceRules, func(rule authorizationv1.ResourceRule) bool {
		return has(rule.Verbs, access.Verb) && has(rule.APIGroups, access.Resource.Group) && has(rule.Resources, access.Resource.Name) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, access.Name))
	})
}

// Refuses reports whether the server is sure to refuse the access. It stores nothing on the server.
func (r *Reader) Refuses(ctx context.Context, access Access) bool {
	refused := func(namespace string) bool {
		found := r.rulesIn(ctx, namespace)
		return !found.Incomplete && !found.grant(access)
	}
	return refused("") && (access.Namespace == "" || refused(access.Namespace))
}
