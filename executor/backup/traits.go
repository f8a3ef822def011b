package backup

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Class is a set of objects that are restored only on request, because creating them does more than store them.
type Class string

// The classes.
const (
	Volumes       Class = "volumes"
	LoadBalancers Class = "load-balancers"
	Operated      Class = "operated"
	Jobs          Class = "jobs"
)

// Classes lists every class.
func Classes() []Class { return []Class{Volumes, LoadBalancers, Operated, Jobs} }

// ParseClass checks the name of a class.
func ParseClass(name string) (Class, error) {
	if !slices.Contains(Classes(), Class(name)) {
		return "", fmt.Errorf("%q is not a class of objects: use %s, %s, %s or %s", name, Volumes, LoadBalancers, Operated, Jobs)
	}
	return Class(name), nil
}

// advice says what creating an object of the class would do, and how to ask for that.
func (c Class) advice() string {
	return map[Class]string{
		Volumes:       "its data is gone, so it would get a new, empty volume",
		LoadBalancers: "it would provision a new load balancer",
		Operated:      "it has an operator's finalizer, so its operator may provision something anew",
		Jobs:          "it would run again",
	}[c] + "; pass --include " + string(c) + " to restore it"
}

// traits are what a plan has to know of an object's body.
type traits struct {
	stage int
	class Class
	// remade says that Kubernetes makes it again by itself.
	remade bool
	// volume is the name of the volume that a claim was bound to.
	volume string
	// lostStorage is set for a volume whose storage went with it.
	lostStorage bool
	// claimPrefixes start the names of a StatefulSet's claims.
	claimPrefixes []string
	// backends are the Services that a webhook configuration or an APIService calls.
	backends []types.NamespacedName
}

func traitsOf(o *kube.Object) (t traits, err error) {
	t.stage, t.remade = stageOf(o.Resource), IsRemade(o)
	switch builtInName(o.Resource) {
	case "", "ingresses":
		if operatorFinalizer(o) != "" {
			t.class = Operated
		}
	case "serviceaccounts":
		t.remade = isDefaultAccount(o.Resource, o.Name) && isBlank(o)
	case "services":
		err = inspect(o, func(service *corev1.Service) {
			if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
				t.class = LoadBalancers
			}
			// It goes ahead of the Services to which the server might give its address or its port.
			if dropAssigned(service); service.Spec.ClusterIP != "" || slices.ContainsFunc(service.Spec.Ports, hasNodePort) {
				t.stage = stageConfiguration
			}
		})
	case "jobs":
		err = inspect(o, func(job *batchv1.Job) {
			if job.Spec.Suspend == nil || !*job.Spec.Suspend {
				t.class = Jobs
			}
		})
	case "pods":
		err = inspect(o, func(pod *corev1.Pod) {
			if pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
				t.class = Jobs
			}
		})
	case "persistentvolumeclaims":
		err = inspect(o, func(claim *corev1.PersistentVolumeClaim) { t.volume = claim.Spec.VolumeName })
	case "persistentvolumes":
		err = inspect(o, func(volume *corev1.PersistentVolume) { t.lostStorage = losesStorage(volume) })
	case "statefulsets":
		err = inspect(o, func(set *appsv1.StatefulSet) {
			for _, template := range set.Spec.VolumeClaimTemplates {
				t.claimPrefixes = append(t.claimPrefixes, template.Name+"-"+set.Name+"-")
			}
		})
	case "mutatingwebhookconfigurations", "validatingwebhookconfigurations", "apiservices":
		err = inspect(o, func(r *registration) { t.backends = r.services() })
	}
	return t, err
}

// registration has the fields in which a webhook configuration or an APIService names its Services.
type registration struct {
	Spec     serviceCaller `json:"spec"`
	Webhooks []struct {
		ClientConfig serviceCaller `json:"clientConfig"`
	} `json:"webhooks"`
}

type serviceCaller struct {
	Service *admissionv1.ServiceReference `json:"service"`
}

func (r *registration) services() (services []types.NamespacedName) {
	callers := []serviceCaller{r.Spec}
	for _, webhook := range r.Webhooks {
		callers = append(callers, webhook.ClientConfig)
	}
	for _, caller := range callers {
		if s := caller.Service; s != nil {
			services = append(services, types.NamespacedName{Namespace: s.Namespace, Name: s.Name})
		}
	}
	return services
}

func inspect[T any](o *kube.Object, look func(*T)) error {
	typed, err := kube.Decode[T](o)
	if err == nil {
		look(&typed)
	}
	return err
}

func hasNodePort(port corev1.ServicePort) bool { return port.NodePort != 0 }

// claimPrefix returns a claim's name without the ordinal that a StatefulSet ends it with.
func claimPrefix(name string) string { return strings.TrimRight(name, "0123456789") }
