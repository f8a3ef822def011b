package sandbox

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Webhook describes a validating admission webhook that fails closed.
type Webhook struct {
	// Name is that of the configuration. Its one webhook is "<Name>.example.com".
	Name string
	// Resource is "plural" or "plural.group".
	Resource string
	// Operations is a list such as "UPDATE,DELETE".
	Operations string
	// Deny returns the message that refuses a request, or "" to allow it. Without Deny the webhook is dead: it
	// points at the Service default/<Name>, which does not exist.
	Deny func(*admissionv1.AdmissionRequest) string
}

// AddWebhook registers a webhook, served on loopback, and waits until the server applies it.
func (c *Cluster) AddWebhook(webhook Webhook) {
	c.t.Helper()
	c.mustOwn("add a webhook")
	plural, group, _ := strings.Cut(webhook.Resource, ".")
	rule := registrationv1.RuleWithOperations{
		APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{plural},
	}
	for operation := range strings.SplitSeq(webhook.Operations, ",") {
		rule.Operations = append(rule.Operations, registrationv1.OperationType(operation))
	}
	backend := missingService(webhook.Name)
	if webhook.Deny != nil {
		backend = c.ServeWebhook(webhook.Deny)
	}
	c.createWebhook(webhook.Name, registrationv1.ValidatingWebhook{ClientConfig: backend, Rules: []registrationv1.RuleWithOperations{rule}})
	c.AwaitWebhooks()
}

// ServeWebhook serves admission reviews on loopback, for a configuration that the caller writes.
func (c *Cluster) ServeWebhook(deny func(*admissionv1.AdmissionRequest) string) registrationv1.WebhookClientConfig {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "not an admission review", http.StatusBadRequest)
			return
		}
		message := deny(review.Request)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: message == "", Result: &metav1.Status{Message: message}}
		review.Request.Object, review.Request.OldObject = runtime.RawExtension{}, runtime.RawExtension{}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // The API server may have given up.
	}))
	server.TLS = c.server.plane.identity.serverTLS()
	server.Config.ErrorLog = quiet
	server.StartTLS()
	c.t.Cleanup(server.Close)
	return registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: c.CA}
}

// AwaitWebhooks waits until the server applies the validating configurations as they are now. It learns of them in
// order, so this adds one more, for a probe alone, and waits until that one bites.
func (c *Cluster) AwaitWebhooks() {
	c.t.Helper()
	const name = "sandbox-probe"
	c.createWebhook(name, registrationv1.ValidatingWebhook{
		ClientConfig:   missingService(name),
		ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{name: "true"}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			APIGroups:  []string{"coordination.k8s.io"}, APIVersions: []string{"v1"}, Resources: []string{"leases"},
		}},
	})
	probe := With(NewObject("coordination.k8s.io/v1", "Lease", "", name), "true", "metadata", "labels", name)
	refused := func() bool {
		_, err := c.Resource("leases").Namespace(metav1.NamespaceSystem).
			Create(c.ctx(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err != nil
	}
	Eventually(c.t, "the server applies its webhooks", refused)
	c.Delete("validatingwebhookconfigurations", name)
	Eventually(c.t, "the server has dropped the probe", func() bool { return !refused() })
}

func (c *Cluster) createWebhook(name string, webhook registrationv1.ValidatingWebhook) {
	c.t.Helper()
	webhook.Name = name + ".example.com"
	webhook.SideEffects = new(registrationv1.SideEffectClassNone)
	webhook.AdmissionReviewVersions = []string{"v1"}
	_, err := c.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(c.ctx(),
		&registrationv1.ValidatingWebhookConfiguration{
			Name:     name,
			Webhooks: []registrationv1.ValidatingWebhook{webhook},
		}, metav1.CreateOptions{})
	Must(c.t, err)
}

func missingService(name string) registrationv1.WebhookClientConfig {
	return registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: metav1.NamespaceDefault, Name: name}}
}
