package builtin

import (
	"context"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	btpGroup     = "services.cloud.sap.com"
	btpFinalizer = btpGroup + "/sap-btp-finalizer"
	btpWait      = 30 * time.Minute

	btpSameNamespace = "object.metadata.namespace == other.metadata.namespace"
	// btpBinds holds where the binding `other` points at the instance `object`, which may be in another namespace.
	btpBinds = `object.metadata.namespace + "/" + object.metadata.name == ` +
		`(other.spec.?serviceInstanceNamespace.orValue("") == "" ? other.metadata.namespace : other.spec.serviceInstanceNamespace)` +
		` + "/" + other.spec.serviceInstanceName`
	// btpWatches holds where the instance `other` takes parameters from the Secret `object`.
	btpWatches = btpSameNamespace + ` && has(object.metadata.annotations) && ` +
		`"` + btpGroup + `/watch-secret-" + other.metadata.uid in object.metadata.annotations`
	// btpPrecedes holds where the binding `object` is one that rotation made for the binding `other`.
	btpPrecedes = btpSameNamespace + ` && ` +
		`object.metadata.?ownerReferences.orValue([]).exists(o, o.uid == other.metadata.uid)`
	// btpIsReference holds for an instance that only points at a shared one.
	btpIsReference = `(object.?spec.servicePlanName.orValue("") == "reference-instance" || object.?spec.parameters.referenced_instance_id.hasValue())`
	// btpRefers holds where the reference `other` points at the instance `object`, or may do so by a selector or a Secret.
	btpRefers = `other.spec.?parameters.referenced_instance_id.hasValue() ? ` +
		`other.spec.parameters.referenced_instance_id == object.?status.instanceID.orValue("") : ` +
		`object.spec.?shared.orValue(false) && object.spec.serviceOfferingName == other.spec.serviceOfferingName`
)

var (
	btpBindings  = step.Target{Resource: "servicebindings." + btpGroup, Version: "v1", Kind: "ServiceBinding", All: true}
	btpInstances = step.Target{Resource: "serviceinstances." + btpGroup, Version: "v1", Kind: "ServiceInstance", All: true}
)

func btpCleanup() policies.Definition {
	return policies.Definition{
		Name:       "btp-cleanup",
		NoBackup:   true,
		Summary:    "Delete all SAP BTP service bindings, then all service instances",
		Parameters: append(dueParameters(), gitOpsParameter),
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			rules := policies.Rules{Eligible: eligibleWhenDue(values), Steps: btpSteps(nil)}
			if values["gitops"] == "block" {
				rules.Check = checkBTPGitOps
				for _, manager := range gitOpsManagers {
					rules.Reads = append(rules.Reads, policies.Read{Resource: manager.target.Resource})
				}
			}
			return rules, nil
		},
	}
}

// checkBTPGitOps refuses objects that would be provisioned again, empty, soon after they were deleted.
func checkBTPGitOps(ctx context.Context, env policies.Env, targets []*kube.Object) error {
	// With no manager to ask, every mark counts.
	marks := unverifiableMarks(nil)
	for _, manager := range gitOpsManagers {
		marks = append(marks, step.KeepMark{Key: manager.nameLabel})
	}
	targets = slices.DeleteFunc(slices.Clone(targets), func(o *kube.Object) bool {
		return o.Resource.Group != btpGroup || step.KeptBy(o, marks, env.Now) == ""
	})
	if len(targets) == 0 {
		return nil
	}
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return err
	}
	catalog, err := member.Discover(ctx)
	if err != nil {
		return err
	}
	return refuseGitOps(ctx, member, gitOpsManagersOn(catalog), targets, member.Earliest(env.Now))
}

// btpSteps keep the objects in the spared namespaces, and report them, since they live on in BTP.
func btpSteps(spared []step.Target) []step.Step {
	bindings := btpDeletion("bindings", btpBindings, spared)
	keptBindings := where(btpBindings, step.WhereKept(step.DefaultKeepMarks()))
	bindings.Unless = append(bindings.Unless, step.Guard{
		Exists: keptBindings, Match: btpPrecedes, Then: step.Keep,
		Advice: "its credentials may still be in use: take the keep mark off that binding to have both deleted",
	}, step.Guard{
		Exists: keptBindings, Match: btpSameNamespace + " && " + btpSecretOf("object") + " == " + btpSecretOf("other"), Then: step.Keep,
		Advice: "the operator would delete that binding's Secret with it: take the keep mark off that binding to have both deleted",
	})
	bindings.Removes = []step.Removal{{
		Objects: every(step.Target{Resource: "secrets"}), Match: btpSameNamespace + " && " + btpSecretOf("object") + " == other.metadata.name",
	}}
	bindings.Orphans = btpOrphans("bindingID")
	bindings.Record = map[string]string{
		"bindingID":    ".status.bindingID",
		"instanceID":   ".status.instanceID",
		"subaccountID": ".status.subaccountID",
		"externalName": ".spec.externalName",
		"operationURL": ".status.operationURL",
	}

	// BTP refuses to delete a shared instance that has references. Only a kept one outlives its step.
	references := btpInstanceDeletion("reference-instances", where(btpInstances, btpIsReference), spared)
	instances := btpInstanceDeletion("instances", where(btpInstances, "!"+btpIsReference), spared)
	instances.Unless = append(instances.Unless, step.Guard{
		Exists: where(btpInstances, btpIsReference), Match: btpRefers, Then: step.Keep,
		Advice: "that instance refers to it: take the keep mark off that one to have both deleted",
	})

	return []step.Step{bindings, references, instances, {
		Name:       "parameter-secrets",
		Release:    []step.Target{{Resource: "secrets", Selector: btpGroup + "/watch-secret=true"}},
		Finalizers: []string{btpFinalizer},
		// The finalizer holds a Secret for the instances that watch it, and guards nothing once they are gone.
		Unless: append(sparing(spared, inNamespace, step.Skip, ""), step.Guard{Exists: btpInstances, Match: btpWatches, Then: step.Skip, Controller: true}),
		Settle: step.NewDuration(0),
	}}
}

func btpDeletion(name string, target step.Target, spared []step.Target) step.Step {
	return step.Step{
		Name: name, Delete: []step.Target{target},
		Unless: sparing(spared, inNamespace, step.Keep, "that namespace is to be left as it is"),
		Owns:   []string{"secrets", btpBindings.Resource},
		Wait:   step.NewDuration(btpWait), Settle: step.NewDuration(0), Hints: btpHints,
		Force: &step.Force{
			Finalizers: []string{btpFinalizer},
			Webhooks:   []string{"sap-btp-operator-mutating-webhook-configuration", "sap-btp-operator-validating-webhook-configuration"},
		},
	}
}

func btpInstanceDeletion(name string, target step.Target, spared []step.Target) step.Step {
	s := btpDeletion(name, target, spared)
	// Only a kept binding outlives its step.
	s.Unless = append(s.Unless, step.Guard{
		Exists: btpBindings, Match: btpBinds, Then: step.Keep,
		Advice: "take the keep mark off the binding, or off its namespace, to have both deleted",
	})
	// The operator's webhook enforces this mark, but not while it is bypassed or gone.
	s.Keep = append(step.DefaultKeepMarks(), step.KeepMark{Key: btpGroup + "/preventDeletion", Value: "true"})
	s.Orphans = btpOrphans("instanceID")
	s.Record = map[string]string{
		"instanceID":          ".status.instanceID",
		"subaccountID":        ".status.subaccountID",
		"serviceOfferingName": ".spec.serviceOfferingName",
		"servicePlanName":     ".spec.servicePlanName",
		"externalName":        ".spec.externalName",
		"shared":              ".spec.shared",
		"operationURL":        ".status.operationURL",
	}
	return s
}
