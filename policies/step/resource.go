package step

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// builtIn holds the stable resources of Kubernetes itself, which need neither a group nor discovery.
var builtIn = map[string]schema.GroupVersionKind{
	"configmaps":                        {Version: "v1", Kind: "ConfigMap"},
	"endpoints":                         {Version: "v1", Kind: "Endpoints"},
	"events":                            {Version: "v1", Kind: "Event"},
	"limitranges":                       {Version: "v1", Kind: "LimitRange"},
	"namespaces":                        {Version: "v1", Kind: "Namespace"},
	"nodes":                             {Version: "v1", Kind: "Node"},
	"persistentvolumeclaims":            {Version: "v1", Kind: "PersistentVolumeClaim"},
	"persistentvolumes":                 {Version: "v1", Kind: "PersistentVolume"},
	"pods":                              {Version: "v1", Kind: "Pod"},
	"podtemplates":                      {Version: "v1", Kind: "PodTemplate"},
	"replicationcontrollers":            {Version: "v1", Kind: "ReplicationController"},
	"resourcequotas":                    {Version: "v1", Kind: "ResourceQuota"},
	"secrets":                           {Version: "v1", Kind: "Secret"},
	"serviceaccounts":                   {Version: "v1", Kind: "ServiceAccount"},
	"services":                          {Version: "v1", Kind: "Service"},
	"mutatingwebhookconfigurations":     {Group: "admissionregistration.k8s.io", Version: "v1", Kind: "MutatingWebhookConfiguration"},
	"validatingadmissionpolicies":       {Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingAdmissionPolicy"},
	"validatingadmissionpolicybindings": {Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingAdmissionPolicyBinding"},
	"validatingwebhookconfigurations":   {Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingWebhookConfiguration"},
	"customresourcedefinitions":         {Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
	"apiservices":                       {Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
	"controllerrevisions":               {Group: "apps", Version: "v1", Kind: "ControllerRevision"},
	"daemonsets":                        {Group: "apps", Version: "v1", Kind: "DaemonSet"},
	"deployments":                       {Group: "apps", Version: "v1", Kind: "Deployment"},
	"replicasets":                       {Group: "apps", Version: "v1", Kind: "ReplicaSet"},
	"statefulsets":                      {Group: "apps", Version: "v1", Kind: "StatefulSet"},
	"horizontalpodautoscalers":          {Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"},
	"cronjobs":                          {Group: "batch", Version: "v1", Kind: "CronJob"},
	"jobs":                              {Group: "batch", Version: "v1", Kind: "Job"},
	"certificatesigningrequests":        {Group: "certificates.k8s.io", Version: "v1", Kind: "CertificateSigningRequest"},
	"leases":                            {Group: "coordination.k8s.io", Version: "v1", Kind: "Lease"},
	"endpointslices":                    {Group: "discovery.k8s.io", Version: "v1", Kind: "EndpointSlice"},
	"flowschemas":                       {Group: "flowcontrol.apiserver.k8s.io", Version: "v1", Kind: "FlowSchema"},
	"prioritylevelconfigurations":       {Group: "flowcontrol.apiserver.k8s.io", Version: "v1", Kind: "PriorityLevelConfiguration"},
	"ingressclasses":                    {Group: "networking.k8s.io", Version: "v1", Kind: "IngressClass"},
	"ingresses":                         {Group: "networking.k8s.io", Version: "v1", Kind: "Ingress"},
	"networkpolicies":                   {Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"},
	"runtimeclasses":                    {Group: "node.k8s.io", Version: "v1", Kind: "RuntimeClass"},
	"poddisruptionbudgets":              {Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
	"clusterrolebindings":               {Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRoleBinding"},
	"clusterroles":                      {Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRole"},
	"rolebindings":                      {Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding"},
	"roles":                             {Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role"},
	"priorityclasses":                   {Group: "scheduling.k8s.io", Version: "v1", Kind: "PriorityClass"},
	"csidrivers":                        {Group: "storage.k8s.io", Version: "v1", Kind: "CSIDriver"},
	"csinodes":                          {Group: "storage.k8s.io", Version: "v1", Kind: "CSINode"},
	"csistoragecapacities":              {Group: "storage.k8s.io", Version: "v1", Kind: "CSIStorageCapacity"},
	"storageclasses":                    {Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass"},
	"volumeattachments":                 {Group: "storage.k8s.io", Version: "v1", Kind: "VolumeAttachment"},
}

// ParseResource splits a resource name, and fills in the group of a built-in one.
func ParseResource(name string) schema.GroupResource {
	if gvk, ok := builtIn[name]; ok {
		return schema.GroupResource{Group: gvk.Group, Resource: name}
	}
	return schema.ParseGroupResource(name)
}

// CheckResource returns an error unless name can only mean one resource, on any cluster.
func CheckResource(name string) error {
	if resource := ParseResource(name); len(validation.IsDNS1123Subdomain(name)) > 0 || resource.Group == "" && !IsBuiltIn(resource) {
		return errors.New("write the lower-case plural, with its group unless it is built in: configmaps, widgets.example.com")
	}
	return nil
}

// IsBuiltIn reports whether Kubernetes itself defines the resource.
func IsBuiltIn(resource schema.GroupResource) bool {
	gvk, ok := builtIn[resource.Resource]
	return ok && gvk.Group == resource.Group
}

// Type returns the target's resource, with its version and kind where they are known without a cluster.
func (t *Target) Type() (resource schema.GroupResource, version, kind string) {
	resource = ParseResource(t.Resource)
	if t.Version == "" && IsBuiltIn(resource) {
		gvk := builtIn[resource.Resource]
		return resource, gvk.Version, gvk.Kind
	}
	return resource, t.Version, t.Kind
}
