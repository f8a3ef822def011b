package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	webhookAdvice    = "bring its Service back or, if its product is retired, delete its configuration"
	apiServiceAdvice = "bring its backend back or, if its product is retired, delete the APIService"
	conversionAdvice = "bring that webhook back or, if its product is retired, delete the CRD's objects and then the CRD"
)

func noEndpoint(service types.NamespacedName) string {
	return fmt.Sprintf("Service %s has no ready endpoint", service)
}

// stopsDeletions reports whether a webhook's failure refuses deletes, or the updates that take finalizers off.
func stopsDeletions(hook *impact.Webhook) bool {
	return hook.FailsClosed() && slices.ContainsFunc(hook.Rules, func(rule admissionv1.RuleWithOperations) bool {
		return slices.ContainsFunc(rule.Operations, func(operation admissionv1.OperationType) bool {
			return operation != admissionv1.Create && operation != admissionv1.Connect
		})
	})
}

func (e *examination) findDeadWebhooks() {
	dead, err := DeadWebhooks(e.view, e.source, nil, stopsDeletions)
	e.noteUnread(err)
	for _, hook := range dead {
		service, _ := hook.Service()
		f := e.finding(root{result.CauseWebhookDead, hook.Name}, webhookAdvice)
		f.Message = fmt.Sprintf("%s calls it, and %s", hook.Configuration, noEndpoint(service))
		if e.allDeadIn(hook.Configuration) {
			f.Fixes = append(f.Fixes, deletion(hook.Configuration))
		} else {
			f.Message += "; that configuration also has webhooks that may work, so take only this one out"
		}
	}
}

// allDeadIn reports whether deleting a configuration would switch off no webhook that works.
func (e *examination) allDeadIn(configuration snapshot.Object) bool {
	all, _ := impact.WebhooksOf(configuration.Object) // it has been decoded before
	dead, err := DeadWebhooks(e.view, e.source, nil, func(hook *impact.Webhook) bool { return hook.Configuration.UID == configuration.UID })
	e.noteUnread(err)
	return len(dead) == len(all)
}

// findDeadAPIs finds the aggregated APIs and conversion webhooks that have no backend, or that made a list fail.
func (e *examination) findDeadAPIs() {
	for _, failed := range e.index.ListErrors("") {
		if r, advice, found := rootOf(failed); found {
			e.finding(r, advice).Message = Clip(failed.Err.Error())
		} else {
			e.noteUnread(failed.Err)
		}
	}

	registrations, err := impact.Registrations(e.view, e.source, e.index.Catalog())
	e.noteUnread(err)
	var apiServices []snapshot.Object
	for _, registration := range registrations {
		r, advice := root{result.CauseAPIService, registration.Name}, apiServiceAdvice
		if registration.Resource.Is(kube.CRDs) {
			r.cause, advice = result.CauseConversion, conversionAdvice
		} else if !registration.Resource.Is(impact.APIServices) {
			continue
		}
		dead, err := IsDead(e.view, e.source, registration.Service)
		if e.noteUnread(err); dead {
			e.finding(r, advice).Message = noEndpoint(registration.Service)
		}
		switch f := e.findings[r]; {
		case f == nil:
		case r.cause == result.CauseAPIService:
			apiServices = append(apiServices, registration.Object)
		case e.hasNoInstances(registration.Object):
			f.Fixes = append(f.Fixes, deletion(registration.Object))
		}
	}
	e.deleteTogether(apiServices)
}

// deleteTogether gives dead APIServices their fixes. One that may hide objects blocks every delete that leaves it in place.
func (e *examination) deleteTogether(apiServices []snapshot.Object) {
	for _, own := range apiServices {
		f := e.findings[root{result.CauseAPIService, own.Name}]
		for _, o := range apiServices {
			if _, group, _ := strings.Cut(o.Name, "."); o.UID == own.UID || !kube.StoresNothing(group) {
				f.Fixes = append(f.Fixes, deletion(o))
			}
		}
	}
}

func (e *examination) hasNoInstances(crd snapshot.Object) bool {
	instances := impact.Instances(e.view, crd)
	return instances.Err == nil && len(instances.Items) == 0
}

// rootOf returns the API that is out of order, if that is why a kind could not be listed.
func rootOf(failed kube.ListError) (_ root, advice string, found bool) {
	if unavailable, ok := errors.AsType[*kube.APIServiceError](failed.Err); ok {
		return root{result.CauseAPIService, unavailable.Name()}, apiServiceAdvice, true
	}
	if conversion, ok := errors.AsType[*kube.ConversionError](failed.Err); ok {
		return root{result.CauseConversion, conversion.Resource}, conversionAdvice, true
	}
	return root{}, "", false
}

// holdByDeadAPIs records each API that keeps the namespace controller from finishing a namespace.
func (e *examination) holdByDeadAPIs(namespace snapshot.Object) {
	for _, failed := range e.index.ListErrors(namespace.Name) {
		if r, advice, found := rootOf(failed); found && !slices.Contains(e.traced[namespace.UID], r) {
			e.hold(r, advice, namespace, "the namespace controller cannot finish: "+Clip(failed.Err.Error()))
		}
	}
}
