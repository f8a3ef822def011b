package builtin

import (
	"fmt"
	"slices"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// btpOperatorNamespace is where the operator's chart is usually installed.
const btpOperatorNamespace = "sap-btp-operator"

// btpHints go by the operator's last word. After a failure it backs off for up to three hours, unless the object changes.
var btpHints = []step.Hint{{
	Where:  btpCondition("Succeeded", "DeleteInProgress"),
	Advice: "BTP is still deleting it, or is limiting requests: look up its operationURL if this lasts, and retry to wait longer",
	Wake:   true,
}, {
	Where:  btpCondition("Succeeded", "DeleteFailed"),
	Advice: "BTP refuses: retry once the broker is repaired, and no binding or reference to it is left outside the cluster",
	Wake:   true,
}, {
	Where:  btpCondition("Succeeded", "Failed"),
	Advice: "the operator cannot reach BTP: retry once its credentials Secret is restored or corrected",
	Wake:   true,
}}

func btpCondition(kind, reason string) string {
	return fmt.Sprintf(`object.?status.conditions.orValue([]).exists(c, c.type == %q && c.status == "False" && c.?reason.orValue("") == %q)`, kind, reason)
}

// btpOrphans are the objects that have an ID in BTP, and that the operator lets go without deleting it there.
func btpOrphans(id string) []step.Orphan {
	hasID := `object.?status.` + id + `.orValue("") != ""`
	return []step.Orphan{{
		Where:  hasID + ` && !has(object.metadata.deletionTimestamp) && !("` + btpFinalizer + `" in object.metadata.?finalizers.orValue([]))`,
		Reason: "it had no finalizer, so the operator never asked BTP to delete it",
	}, {
		Where:  hasID + " && " + btpCondition("Ready", "NotFound"),
		Reason: "the operator could not find it in BTP, as happens when it falls back to another subaccount's credentials: look for it in its own subaccount",
	}}
}

// btpSecretOf returns an expression for the name of a binding's Secret.
func btpSecretOf(binding string) string {
	return fmt.Sprintf(`(%[1]s.spec.?secretName.orValue("") == "" ? %[1]s.metadata.name : %[1]s.spec.secretName)`, binding)
}

// btpCredentialsOf returns the names of the Secrets that the operator seeks for an instance in its management namespace.
func btpCredentialsOf(o *kube.Object) ([]string, error) {
	instance, err := kube.Decode[struct {
		Spec struct {
			Credentials string `json:"btpAccessCredentialsSecret"`
		} `json:"spec"`
	}](o)
	if name := instance.Spec.Credentials; name != "" {
		return []string{name}, err
	}
	return []string{o.Namespace + "-sap-btp-service-operator", o.Namespace + "-sap-btp-service-operator-tls"}, err
}

// isBTPOperator reports whether an object shows that the operator, and so the default credentials, are in its namespace.
func isBTPOperator(o *kube.Object) bool {
	return slices.Contains([]string{"sap-btp-operator-controller-manager", "sap-btp-operator-config", "sap-btp-operator-clusterid"}, o.Name)
}
