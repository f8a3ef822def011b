package builtin

import (
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	btpGroup     = "services.cloud.sap.com"
	btpFinalizer = btpGroup + "/sap-btp-finalizer"
	btpWait      = 30 * time.Minute

	// btpBinds holds where the binding `other` points at the instance `object`, which may be in another namespace.
	btpBinds = `object.metadata.namespace + "/" + object.metadata.name == ` +
		`(other.spec.?serviceInstanceNamespace.orValue("") == "" ? other.metadata.namespace : other.spec.serviceInstanceNamespace)` +
		` + "/" + other.spec.serviceInstanceName`
	// btpWatches holds where the instance `other` takes parameters from the Secret `object`.
	btpWatches = `object.metadata.namespace == other.metadata.namespace && has(object.metadata.annotations) && ` +
		`"` + btpGroup + `/watch-secret-" + other.metadata.uid in object.metadata.annotations`
)

var (
	btpBindings  = step.Target{Resource: "servicebindings." + btpGroup, Version: "v1", Kind: "ServiceBinding", All: true}
	btpInstances = step.Target{Resource: "serviceinstances." + btpGroup, Version: "v1", Kind: "ServiceInstance", All: true}
)

func btpCleanup() policies.Definition {
	return policies.Definition{
		Name:       "btp-cleanup",
		Summary:    "Delete all SAP BTP service bindings, then all service instances",
		Parameters: dueParameters(),
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			return policies.Rules{Eligible: eligibleWhenDue(values), Steps: btpSteps(markedNamespaces)}, nil
		},
	}
}

// btpSteps keep the objects in the spared namespaces, and report them, since they live on in BTP.
func btpSteps(spared ...step.Target) []step.Step {
	keepSpared := sparing(spared, step.Keep, "that namespace is to be left as it is")
	owns := []string{"secrets", btpBindings.Resource}
	force := &step.Force{
		Finalizers: []string{btpFinalizer},
		Webhooks:   []string{"sap-btp-operator-mutating-webhook-configuration", "sap-btp-operator-validating-webhook-configuration"},
	}
	wait, settle := step.NewDuration(btpWait), step.NewDuration(0)

	return []step.Step{{
		Name:   "bindings",
		Delete: []step.Target{btpBindings},
		Unless: keepSpared,
		Owns:   owns, Wait: wait, Settle: settle, Force: force,
		Record: map[string]string{
			"bindingID":    ".status.bindingID",
			"instanceID":   ".status.instanceID",
			"subaccountID": ".status.subaccountID",
			"externalName": ".spec.externalName",
			"operationURL": ".status.operationURL",
		},
	}, {
		Name:   "instances",
		Delete: []step.Target{btpInstances},
		// Only a kept binding outlives the step before.
		Unless: slices.Concat(keepSpared, []step.Guard{{
			Exists: btpBindings, Match: btpBinds, Then: step.Keep,
			Advice: "take the keep mark off the binding, or off its namespace, to have both deleted",
		}}),
		// The operator's webhook enforces this mark, but not while it is bypassed or gone.
		Keep: append(step.DefaultKeepMarks(), step.KeepMark{Key: btpGroup + "/preventDeletion", Value: "true"}),
		Owns: owns, Wait: wait, Settle: settle, Force: force,
		Record: map[string]string{
			"instanceID":          ".status.instanceID",
			"subaccountID":        ".status.subaccountID",
			"serviceOfferingName": ".spec.serviceOfferingName",
			"servicePlanName":     ".spec.servicePlanName",
			"externalName":        ".spec.externalName",
			"shared":              ".spec.shared",
			"operationURL":        ".status.operationURL",
		},
	}, {
		Name:       "parameter-secrets",
		Release:    []step.Target{{Resource: "secrets", Selector: btpGroup + "/watch-secret=true"}},
		Finalizers: []string{btpFinalizer},
		// The finalizer holds a Secret for the instances that watch it, and guards nothing once they are gone.
		Unless: append(sparing(spared, step.Skip, ""), step.Guard{Exists: btpInstances, Match: btpWatches, Then: step.Skip, Controller: true}),
		Settle: settle,
	}}
}
