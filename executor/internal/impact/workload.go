package impact

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var (
	configMaps = kube.BuiltIn("configmaps")
	// ServiceAccounts is the resource of a workload's identity.
	ServiceAccounts = kube.BuiltIn("serviceaccounts")
)

func isWorkload(o *kube.Object) bool {
	return o.Resource.IsBuiltIn() && slices.Contains(step.Workloads, o.Resource.Name)
}

// usedObject names something that a Pod uses in its own namespace.
type usedObject struct{ resource, name string }

// ordinal stands for the number at the end of a StatefulSet's claim.
const ordinal = "-N"

// KeptUser returns a workload that is kept, and that needs the object: a claim, a Secret, a ConfigMap or a ServiceAccount.
func (g *Graph) KeptUser(o snapshot.Object, kept func(snapshot.Object) bool) (_ snapshot.Object, found bool, _ error) {
	if !step.IsUsedByPods(o.Resource.GroupResource()) {
		return snapshot.Object{}, false, nil
	}
	key := area{o.Source, o.Namespace}
	if g.users[key] == nil {
		users, err := g.keptUsers(o, kept)
		if err != nil {
			return snapshot.Object{}, false, err
		}
		g.users[key] = users
	}
	user, found := g.users[key][usedObject{o.Resource.Name, o.Name}]
	if i := strings.LastIndex(o.Name, "-"); !found && i >= 0 {
		if _, err := strconv.ParseUint(o.Name[i+1:], 10, 32); err == nil {
			user, found = g.users[key][usedObject{o.Resource.Name, o.Name[:i] + ordinal}]
		}
	}
	return user, found, nil
}

// keptUsers maps all that the kept workloads beside an object use to one of those workloads.
func (g *Graph) keptUsers(o snapshot.Object, kept func(snapshot.Object) bool) (map[usedObject]snapshot.Object, error) {
	index, err := g.search(o, o.Namespace)
	if err != nil {
		return nil, err
	}
	users := map[usedObject]snapshot.Object{}
	for _, workload := range index.Contents(o.Namespace) {
		if !isWorkload(workload.Object) || g.Goes(workload.UID) || !kept(workload) {
			continue
		}
		whole, err := g.view.Whole(workload)
		if err != nil {
			return nil, err
		}
		for _, used := range usedBy(whole.Object) {
			users[used] = workload
		}
	}
	return users, nil
}

// workloadBody has the Pod spec of every kind of workload, wherever that kind keeps it.
type workloadBody struct {
	Spec struct {
		corev1.PodSpec `json:",inline"`
		Template       *corev1.PodTemplateSpec `json:"template"`
		JobTemplate    *struct {
			Spec struct {
				Template corev1.PodTemplateSpec `json:"template"`
			} `json:"spec"`
		} `json:"jobTemplate"`
		VolumeClaimTemplates []metav1.PartialObjectMetadata `json:"volumeClaimTemplates"`
	} `json:"spec"`
}

func usedBy(workload *kube.Object) []usedObject {
	body, err := kube.Decode[workloadBody](workload)
	if err != nil { // the server has validated it, so it has no body because it has gone
		return nil
	}
	spec := &body.Spec.PodSpec
	if body.Spec.Template != nil {
		spec = &body.Spec.Template.Spec
	} else if body.Spec.JobTemplate != nil {
		spec = &body.Spec.JobTemplate.Spec.Template.Spec
	}

	u := uses{{ServiceAccounts.Name, cmp.Or(spec.ServiceAccountName, "default")}}
	for _, template := range body.Spec.VolumeClaimTemplates {
		u.add(Claims, template.Name+"-"+workload.Name+ordinal)
	}
	for _, secret := range spec.ImagePullSecrets {
		u.add(kube.Secrets, secret.Name)
	}
	for i := range spec.Volumes {
		u.addVolume(workload.Name, &spec.Volumes[i])
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		u.addEnvironment(&container)
	}
	return u
}

// ClaimsOf returns the names of the claims that a Pod mounts. It must have been read whole.
func ClaimsOf(pod *kube.Object) (names []string) {
	for _, used := range usedBy(pod) {
		if used.resource == Claims.Name {
			names = append(names, used.name)
		}
	}
	return names
}

type uses []usedObject

func (u *uses) add(resource kube.Resource, name string) {
	*u = append(*u, usedObject{resource.Name, name})
}

func (u *uses) addVolume(pod string, volume *corev1.Volume) {
	switch {
	case volume.PersistentVolumeClaim != nil:
		u.add(Claims, volume.PersistentVolumeClaim.ClaimName)
	case volume.Ephemeral != nil:
		u.add(Claims, pod+"-"+volume.Name)
	case volume.Secret != nil:
		u.add(kube.Secrets, volume.Secret.SecretName)
	case volume.ConfigMap != nil:
		u.add(configMaps, volume.ConfigMap.Name)
	case volume.CSI != nil && volume.CSI.NodePublishSecretRef != nil:
		u.add(kube.Secrets, volume.CSI.NodePublishSecretRef.Name)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				u.add(kube.Secrets, source.Secret.Name)
			}
			if source.ConfigMap != nil {
				u.add(configMaps, source.ConfigMap.Name)
			}
		}
	}
}

func (u *uses) addEnvironment(container *corev1.Container) {
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			u.add(kube.Secrets, source.SecretRef.Name)
		}
		if source.ConfigMapRef != nil {
			u.add(configMaps, source.ConfigMapRef.Name)
		}
	}
	for _, variable := range container.Env {
		switch source := variable.ValueFrom; {
		case source == nil:
		case source.SecretKeyRef != nil:
			u.add(kube.Secrets, source.SecretKeyRef.Name)
		case source.ConfigMapKeyRef != nil:
			u.add(configMaps, source.ConfigMapKeyRef.Name)
		}
	}
}
