package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	webhookName           = "plug-operator"
	webhookConfigurations = "validatingwebhookconfigurations"
)

// world is what one schedule puts into the member, and all the others who work there.
type world struct {
	t          *testing.T
	member     *sandbox.Cluster
	workload   *workload
	tally      *tally
	hasWebhook bool

	// mu is held for each write to the member, fleetsweep's too. So it is known what each of those found, and left.
	mu       sync.Mutex
	rng      *rand.Rand
	operator operator
	// made has the objects that the world has created, as it first sent them.
	made map[types.UID]*sandbox.Object
	// changed says when an object came, or last changed in a way that bears on its fate.
	changed map[types.UID]time.Time
	// settled has the objects whose fate has been changed, which happens once to each.
	settled sets.Set[types.UID]
	// marked has the objects that have had a keep mark, as they were then.
	marked []*sandbox.Object
	// memberMarked and namespaceMarked are zero while there is no such keep mark.
	memberMarked, namespaceMarked time.Time
	// lost has the objects that a restore has to bring back, by name.
	lost map[string]*sandbox.Object
}

func newWorld(t *testing.T, member *sandbox.Cluster, load *workload, rng *rand.Rand, tally *tally) *world {
	t.Helper()
	w := &world{
		t: t, member: member, workload: load, tally: tally, rng: rng, hasWebhook: load.bypasses && rng.IntN(5) == 0,
		made: map[types.UID]*sandbox.Object{}, changed: map[types.UID]time.Time{}, settled: sets.Set[types.UID]{}, lost: map[string]*sandbox.Object{},
	}
	t.Cleanup(w.operator.pending.Wait)
	for _, kind := range []string{plugKind, socketKind} {
		for range 2 + rng.IntN(3) {
			w.populate(kind)
		}
	}
	w.populate(configMapKind)
	if w.hasWebhook {
		member.AddWebhook(sandbox.Webhook{Name: webhookName, Resource: definitions[0].Name, Operations: "UPDATE,DELETE"})
	}
	return w
}

// populate creates an object that has a random trait, or none.
func (w *world) populate(kind string) {
	o := w.newObject(kind, listed)
	switch trait := w.rng.IntN(20); {
	case trait == 0:
		o.SetName(w.newName(unlisted))
		fallthrough
	case trait == 1:
		sandbox.With(sandbox.With(o, "no", "metadata", "labels", "sweep"), "other", "metadata", "annotations", releaseKey)
	case trait == 2:
		sandbox.With(o, "true", "metadata", "annotations", keepKey)
	case trait == 3 && isCustom(o):
		sandbox.With(o, "keep", "metadata", "annotations", helmKeepKey)
	case trait == 4 && !w.hasWebhook: // the webhook would refuse its owner too
		o.SetFinalizers([]string{foreignFinalizer, deadFinalizer})
	}
	if kind == plugKind && w.workload.knowsOperator && w.rng.IntN(3) == 0 {
		sandbox.With(o, w.mustCreate(w.newPart(nil)).GetName(), "spec", "part")
	}
	if o = w.mustCreate(o); kind == plugKind && w.rng.IntN(3) == 0 {
		w.mustCreate(w.newPart(o))
	}
}

func (w *world) newName(prefix string) string { return fmt.Sprintf("%s%08x", prefix, w.rng.Uint32()) }

// newObject returns an object that has the labels and annotations by which the workloads select.
func (w *world) newObject(kind, prefix string) *sandbox.Object {
	o := newBlank(kind, w.newName(prefix))
	if isCustom(o) {
		sandbox.With(o, w.newName("id-"), "spec", "id")
	} else {
		sandbox.With(o, w.newName("id-"), "data", "id")
	}
	o.SetLabels(map[string]string{"sweep": "yes", "app.kubernetes.io/managed-by": "Helm"})
	o.SetAnnotations(map[string]string{releaseKey: release, "meta.helm.sh/release-namespace": "default"})
	o.SetFinalizers(oneOf(w.rng, [][]string{nil, nil, {liveFinalizer}, {liveFinalizer}, {deadFinalizer}, {deadFinalizer, liveFinalizer}}...))
	return o
}

func (w *world) newPart(owner *sandbox.Object) *sandbox.Object {
	o := sandbox.With(newBlank(configMapKind, w.newName(part)), w.newName("id-"), "data", "id")
	if owner != nil {
		o.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()}})
	}
	return o
}

func (w *world) alone(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

// ctx outlives the test's, which ends before the operator has stopped.
func (w *world) ctx() context.Context { return context.WithoutCancel(w.t.Context()) }

func (w *world) client(o *sandbox.Object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return w.member.Dynamic.Resource(resource).Namespace(o.GetNamespace())
}

// get returns an object, or nil if there is none.
func (w *world) get(client dynamic.ResourceInterface, name string) *sandbox.Object {
	o, err := client.Get(w.ctx(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	sandbox.Must(w.t, err)
	return o
}

// reread returns the object as it is now, or nil if it has gone.
func (w *world) reread(o *sandbox.Object) *sandbox.Object {
	if now := w.get(w.client(o), o.GetName()); now != nil && now.GetUID() == o.GetUID() {
		return now
	}
	return nil
}

// objects returns all that the world has now. No two have the same name.
func (w *world) objects() []*sandbox.Object { return w.objectsOf(w.kinds()...) }

func (w *world) kinds() []string {
	kinds := []string{plugKind, socketKind, configMapKind}
	for _, kind := range []string{secretKind, crdKind} {
		if w.workload.steps[kind] > 0 {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (w *world) objectsOf(kinds ...string) (objects []*sandbox.Object) {
	for _, kind := range kinds {
		objects = append(objects, w.list(w.client(newBlank(kind, "")))...)
	}
	return objects
}

// clientFor returns a client for the resource and the namespace of a request.
func (w *world) clientFor(call sandbox.Call) dynamic.ResourceInterface {
	return w.member.Dynamic.Resource(schema.GroupVersionResource{Group: call.Group, Version: "v1", Resource: call.Resource}).Namespace(call.Namespace)
}

func (w *world) list(client dynamic.ResourceInterface) (objects []*sandbox.Object) {
	list, err := client.List(w.ctx(), metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	sandbox.Must(w.t, err)
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects
}

// The world's writes return their errors, since the dead webhook refuses it too, and a CRD may have gone.

func (w *world) create(o *sandbox.Object) (*sandbox.Object, error) {
	stored, err := w.client(o).Create(w.ctx(), o, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	w.made[stored.GetUID()] = o
	w.noteChange(stored)
	return stored, nil
}

func (w *world) mustCreate(o *sandbox.Object) *sandbox.Object {
	stored, err := w.create(o)
	sandbox.Must(w.t, err)
	return stored
}

func (w *world) noteChange(o *sandbox.Object) {
	w.changed[o.GetUID()] = time.Now()
	if isMarked(o) {
		w.marked = append(w.marked, o)
	}
}

func (w *world) patch(o *sandbox.Object, metadata string) (*sandbox.Object, error) {
	return w.client(o).Patch(w.ctx(), o.GetName(), types.MergePatchType, []byte(`{"metadata":`+metadata+`}`), metav1.PatchOptions{FieldManager: "another-controller"})
}

func (w *world) setFinalizers(o *sandbox.Object, finalizers []string) error {
	list, err := json.Marshal(finalizers)
	if err == nil {
		_, err = w.patch(o, fmt.Sprintf(`{"finalizers":%s}`, list))
	}
	return err
}

func (w *world) delete(o *sandbox.Object) error {
	return w.client(o).Delete(w.ctx(), o.GetName(), metav1.DeleteOptions{})
}

func (w *world) removeWebhook() {
	if w.hasWebhook {
		w.member.Delete(webhookConfigurations, webhookName)
		w.member.AwaitWebhooks()
	}
}

// clear leaves the member, in which nothing is terminating, as the next schedule expects it.
func (w *world) clear() {
	for _, o := range w.objects() {
		if o.GetKind() == crdKind {
			continue
		}
		if len(o.GetFinalizers()) > 0 {
			sandbox.Must(w.t, w.setFinalizers(o, nil))
		}
		sandbox.Must(w.t, w.delete(o))
	}
	if !w.memberMarked.IsZero() || !w.namespaceMarked.IsZero() {
		w.markNamespace(metav1.NamespaceSystem, "null")
		w.markNamespace(metav1.NamespaceDefault, "null")
	}
	if w.workload == vendorCleanup {
		w.member.Install(definitions...)
	}
}
