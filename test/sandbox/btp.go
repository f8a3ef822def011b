package sandbox

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The resources and the finalizer of the SAP BTP service operator.
const (
	BTPInstances = "serviceinstances.services.cloud.sap.com"
	BTPBindings  = "servicebindings.services.cloud.sap.com"
	BTPFinalizer = "services.cloud.sap.com/sap-btp-finalizer"
)

// InstallBTP applies the BTP operator's CRDs: the real ones if they are at hand (see [Upstream]), else stand-ins.
func (c *Cluster) InstallBTP() {
	c.t.Helper()
	c.InstallUpstream("btp/services.cloud.sap.com_serviceinstances.yaml", CRD{Name: BTPInstances, Kind: "ServiceInstance"})
	c.InstallUpstream("btp/services.cloud.sap.com_servicebindings.yaml", CRD{Name: BTPBindings, Kind: "ServiceBinding"})
}

// OperateBTP runs an operator that releases each deleted instance and binding after a delay. Like the real one, it
// deletes the Secret that a binding names, whoever owns that.
func (c *Cluster) OperateBTP(delay time.Duration) (stop func()) {
	c.t.Helper()
	stopInstances := c.Operate(Operator{Resource: BTPInstances, Finalizer: BTPFinalizer, Delay: delay})
	stopBindings := c.Operate(Operator{Resource: BTPBindings, Finalizer: BTPFinalizer, Delay: delay, Clean: func(ctx context.Context, binding *Object) error {
		secret := cmp.Or(text(binding, "spec", "secretName"), binding.GetName())
		return ignoreNotFound(c.Client.CoreV1().Secrets(binding.GetNamespace()).Delete(ctx, secret, metav1.DeleteOptions{}))
	}})
	return func() {
		stopInstances()
		stopBindings()
	}
}

// BTPInstance builds a provisioned ServiceInstance with the operator's finalizer. Its status has the instanceID
// "instance-<name>" and the subaccountID "subaccount-1".
func BTPInstance(namespace, name string) *Object {
	return btpObject("ServiceInstance", namespace, name,
		map[string]any{"serviceOfferingName": "xsuaa", "servicePlanName": "application", "externalName": name},
		map[string]any{"instanceID": "instance-" + name})
}

// BTPBinding builds a ServiceBinding to an instance in the same namespace. Its status has the bindingID
// "binding-<name>", and the IDs of the instance.
func BTPBinding(namespace, name, instance string) *Object {
	return btpObject("ServiceBinding", namespace, name,
		map[string]any{"serviceInstanceName": instance, "secretName": name + "-credentials", "externalName": name},
		map[string]any{"bindingID": "binding-" + name, "instanceID": "instance-" + instance})
}

// BTPDeleteFailed gives an instance or binding the condition by which the operator says why it cannot delete it.
func BTPDeleteFailed(object *Object, message string) *Object {
	return BTPFailing(object, "Succeeded", "DeleteFailed", message)
}

// BTPFailing gives an instance or binding one condition, whose status is False.
func BTPFailing(object *Object, condition, reason, message string) *Object {
	return With(object, []any{map[string]any{
		"type": condition, "status": "False", "reason": reason, "message": message,
		"lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
	}}, "status", "conditions")
}

func btpObject(kind, namespace, name string, spec, status map[string]any) *Object {
	status["subaccountID"] = "subaccount-1"
	status["conditions"] = []any{}
	object := NewObject("services.cloud.sap.com/v1", kind, namespace, name)
	object.SetFinalizers([]string{BTPFinalizer})
	object.Object["spec"], object.Object["status"] = spec, status
	return object
}
