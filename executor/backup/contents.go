package backup

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Key names an object in a way that outlasts its UID.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// NewKey returns the key of an object.
func NewKey(r *kube.Resource, namespace, name string) Key {
	return Key{Group: r.Group, Kind: r.Kind, Namespace: namespace, Name: name}
}

// ownerKeys returns what an owner reference can mean: an object in the dependent's namespace, or one without any.
func ownerKeys(namespace string, ref *metav1.OwnerReference) []Key {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	return []Key{{GroupKind: kind, Namespace: namespace, Name: ref.Name}, {GroupKind: kind, Name: ref.Name}}
}

var (
	volumes     = kube.BuiltIn("persistentvolumes")
	claims      = kube.BuiltIn("persistentvolumeclaims")
	services    = kube.BuiltIn("services")
	deployments = kube.BuiltIn("deployments")
)

// Item is an object that was saved. Its body stays in the archive.
type Item struct {
	result.Ref
	Resource *kube.Resource

	traits
	// deleted says that a write was to delete it, or to let it go. Otherwise it was only edited.
	deleted  bool
	selected bool
	owners   []metav1.OwnerReference
	// revisionOf is the workload to whose rollout history it belongs.
	revisionOf types.UID
	// needs are the deleted items without which it would do harm. See linkNeeds.
	needs []*Item
	// reversals undo its edits, which are in the order that they were made.
	reversals []reversal
	// part and line say where the version to restore is.
	part, line int
}

// Key returns the item's key.
func (i *Item) Key() Key { return NewKey(i.Resource, i.Namespace, i.Name) }

// containers returns the namespace and the CRD that the item cannot exist without.
func (i *Item) containers() (keys []Key) {
	if i.Namespace != "" {
		keys = append(keys, NewKey(&kube.Namespaces, "", i.Namespace))
	}
	if !i.Resource.IsBuiltIn() {
		keys = append(keys, NewKey(&kube.CRDs, "", i.Resource.String()))
	}
	return keys
}

func (i *Item) volumeKey() Key { return NewKey(&volumes, "", i.volume) }

// Contents is the index of what a member's runs have saved of one cluster.
type Contents struct {
	// Side is the cluster.
	Side step.Side

	parts     []Part
	items     []*Item
	byUID     map[types.UID]*Item
	byKey     map[Key]*Item
	resources map[kube.Resource]*kube.Resource
}

// Load indexes a member's parts, which are oldest first. It returns the contents of the hub and of the member, in this
// order, leaving out those of which the filter selects nothing.
func Load(parts []Part, filter *Filter) ([]*Contents, error) {
	hub, member := newContents(step.Hub, parts), newContents(step.Member, parts)
	for i, part := range parts {
		err := part.each(func(int) bool { return true }, func(line int, record *Record) error {
			c := member
			if record.On == step.Hub {
				c = hub
			}
			// The decoder's error is left out, since it may quote a Secret.
			if c.add(record, i, line, filter) != nil {
				return part.archive.damaged(errors.New("a record holds no object"))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc([]*Contents{hub, member}, func(c *Contents) bool { return c.choose() == 0 }), nil
}

func newContents(side step.Side, parts []Part) *Contents {
	return &Contents{
		Side: side, parts: parts,
		byUID: map[types.UID]*Item{}, byKey: map[Key]*Item{}, resources: map[kube.Resource]*kube.Resource{},
	}
}

func (c *Contents) add(record *Record, part, line int, filter *Filter) error {
	resource := record.resource()
	if c.resources[resource] == nil {
		c.resources[resource] = &resource
	}
	o, err := kube.NewObject(c.resources[resource], record.Object)
	if err != nil {
		return err
	}
	item := c.byUID[o.UID]
	if item == nil {
		item = &Item{selected: filter.matches(record.On, o)}
		c.byUID[o.UID], c.items = item, append(c.items, item)
	}
	if record.Edit != nil {
		item.reversals = append(item.reversals, reverse(record.Edit, o))
	}
	// The version to restore is the last one that a delete was sent for, and not what was left of it afterwards.
	if deletes := record.Edit == nil && !o.Terminating(); item.deleted && !deletes {
		return nil
	}
	item.Ref = result.Ref{On: record.On, Group: record.Group, Kind: record.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
	// Since an earlier version, the garbage collector may have taken out the owners that were deleted.
	lost := slices.DeleteFunc(item.owners, func(ref metav1.OwnerReference) bool {
		return refersTo(o.OwnerReferences, ref.UID) || !c.isDeleted(ref.UID)
	})
	item.Resource, item.owners, item.part, item.line = o.Resource, slices.Concat(o.OwnerReferences, lost), part, line
	item.deleted = record.Edit == nil || o.Terminating()
	item.traits, err = traitsOf(o)
	if item.revisionOf = RevisionOf(o); item.resumes(o) {
		item.class = Jobs
	}
	return err
}

func (c *Contents) isDeleted(uid types.UID) bool { return c.byUID[uid] != nil && c.byUID[uid].deleted }

// choose settles which items a restore is about, and counts them. Where an object was deleted, came back and was
// deleted again, the first is the one that the user had.
func (c *Contents) choose() int {
	for _, item := range c.items {
		if first := c.byKey[item.Key()]; (first == nil || item.deleted && !first.deleted) && (!item.remade || !item.deleted) {
			c.byKey[item.Key()] = item
		}
	}
	c.items = slices.DeleteFunc(c.items, func(item *Item) bool { return c.byKey[item.Key()] != item })
	c.linkNeeds()
	for _, item := range c.items {
		if workload := c.byUID[item.revisionOf]; workload != nil && workload.selected && workload.deleted {
			item.selected = true
		}
		if item.selected && item.deleted {
			c.selectWhatHolds(item)
		}
	}
	c.items = slices.DeleteFunc(c.items, func(item *Item) bool { return !item.selected })
	slices.SortFunc(c.items, func(a, b *Item) int {
		return cmp.Or(a.stage-b.stage, cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return len(c.items)
}

// selectWhatHolds selects the deleted items that hold an item or its data: its namespace, its CRD, its claims and their volumes.
func (c *Contents) selectWhatHolds(item *Item) {
	for _, key := range append(item.containers(), item.volumeKey()) {
		if c.wasDeleted(key) {
			c.byKey[key].selected = true
		}
	}
	for _, need := range item.needs {
		if need.Resource.Is(claims) {
			need.selected = true
			c.selectWhatHolds(need)
		}
	}
}

// Wanted returns the objects that a plan has to look for in the cluster.
func (c *Contents) Wanted() map[Key]bool {
	wanted := map[Key]bool{}
	for _, item := range c.items {
		wanted[item.Key()] = true
		for _, key := range item.containers() {
			wanted[key] = true
		}
		for i := range item.owners {
			for _, key := range ownerKeys(item.Namespace, &item.owners[i]) {
				wanted[key] = true
			}
		}
		if item.volume != "" {
			wanted[item.volumeKey()] = true
		}
	}
	return wanted
}

// Each calls visit with each task and its saved object, in the order of the archive. It reads one part at a time.
func (c *Contents) Each(tasks []*Task, visit func(*Task, *kube.Object) error) error {
	byPlace := map[int]map[int]*Task{}
	for _, task := range tasks {
		if byPlace[task.part] == nil {
			byPlace[task.part] = map[int]*Task{}
		}
		byPlace[task.part][task.line] = task
	}
	for _, part := range slices.Sorted(maps.Keys(byPlace)) {
		lines := byPlace[part]
		err := c.parts[part].each(func(line int) bool { return lines[line] != nil }, func(line int, record *Record) error {
			saved, err := kube.NewObject(lines[line].Resource, record.Object)
			if err != nil {
				return err
			}
			return visit(lines[line], saved)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
