package inventory

// Settings say where the inventory is. A report keeps them for apply and retry.
type Settings struct {
	// From is the source: secrets (the default), kyma, capi, karmada, ocm, argocd, contexts or files=DIR.
	From string `json:"from"`
	// Kubeconfig and Context are those that the user gave for the hub, or for the contexts source.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	// Namespace is where the inventory is on the hub, unless AllNamespaces is set.
	Namespace     string `json:"namespace,omitempty"`
	AllNamespaces bool   `json:"allNamespaces,omitempty"`
	// SecretSelector and SecretKey fit the secrets source to another layout.
	SecretSelector string `json:"secretSelector,omitempty"`
	SecretKey      string `json:"secretKey,omitempty"`
}
