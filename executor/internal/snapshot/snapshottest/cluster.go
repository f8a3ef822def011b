// Package snapshottest answers reads from objects in memory, for tests of code that does no I/O.
package snapshottest

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Now is when every snapshot is taken.
var Now = time.Date(2030, time.January, 31, 12, 0, 0, 0, time.UTC)

// Deleted is the metadata of an object that was deleted an hour before Now.
const Deleted = "deletionTimestamp: '2030-01-31T11:00:00Z'"

// Member is the one cluster.
var Member = snapshot.Source{Side: step.Member}

// Cluster has objects of built-in kinds. An object's UID is its name.
type Cluster struct {
	// Errors fails the reads of some resources, by their plural.
	Errors  map[string]error
	objects []*kube.Object
}

// New returns a cluster with these objects. Each is written as "kind namespace/name", and after that the inside of a YAML
// flow mapping, with the keys of its metadata and its other fields side by side.
func New(t testing.TB, objects ...string) *Cluster {
	t.Helper()
	c := &Cluster{}
	for _, text := range objects {
		words := append(strings.SplitN(text, " ", 3), "")
		var fields map[string]any
		require.NoError(t, yaml.Unmarshal([]byte("{"+words[2]+"}"), &fields), text)
		o := unstructured.Unstructured{Object: map[string]any{"metadata": fields}}
		for _, key := range []string{"spec", "status", "webhooks", "endpoints"} {
			if value, ok := fields[key]; ok {
				o.Object[key] = value
				delete(fields, key)
			}
		}
		namespace, name := path.Split(words[1])
		o.SetNamespace(strings.TrimSuffix(namespace, "/"))
		o.SetName(name)
		o.SetUID(types.UID(name))
		data, err := o.MarshalJSON()
		require.NoError(t, err)
		parsed, err := kube.ParseObject(new(kube.BuiltIn(words[0])), data)
		require.NoError(t, err)
		c.objects = append(c.objects, parsed)
	}
	return c
}

// OwnedBy returns the metadata of a dependent.
func OwnedBy(owners ...string) string {
	refs := make([]string, len(owners))
	for i, owner := range owners {
		refs[i] = fmt.Sprintf("{name: %s, uid: %[1]s}", owner)
	}
	return "ownerReferences: [" + strings.Join(refs, ", ") + "]"
}

// Object returns the object with this name.
func (c *Cluster) Object(name string) snapshot.Object {
	return snapshot.Object{Origin: &snapshot.Origin{Source: Member}, Object: c.objects[slices.IndexFunc(c.objects, func(o *kube.Object) bool { return o.Name == name })]}
}

// Snapshot returns an empty snapshot, taken Now.
func Snapshot() *snapshot.Snapshot {
	s := snapshot.New()
	s.Taken = Now
	return s
}

// Answer adds the answers to some reads to a snapshot.
func (c *Cluster) Answer(s *snapshot.Snapshot, reads []snapshot.Read) {
	for _, read := range reads {
		answer := snapshot.Answer{Err: c.Errors[read.Query.Resource.Name], List: c.list(read.Query), User: &kube.User{Username: "system:serviceaccount:tools:sweeper"}}
		switch {
		case read.Verb == snapshot.Scan:
			answer.Search = snapshot.NewSearch(read.Source, *read.Scope, c.scan(), nil)
		case read.Verb == snapshot.Get && len(answer.List.Items) > 0:
			answer.Object = answer.List.Items[0]
		case read.Verb == snapshot.Get && answer.Err == nil:
			answer.Err = kube.ErrNotFound
		}
		s.Add(read, answer)
	}
}

func (c *Cluster) list(q kube.Query) *kube.List {
	selector, _ := labels.Parse(q.Selector)
	return &kube.List{Query: q, Items: slices.DeleteFunc(slices.Clone(c.objects), func(o *kube.Object) bool {
		return !o.Resource.Is(q.Resource) || q.Namespace != "" && o.Namespace != q.Namespace || q.Name != "" && o.Name != q.Name || !selector.Matches(labels.Set(o.Labels))
	})}
}

func (c *Cluster) scan() *kube.Scan {
	scan := kube.NewScan(&kube.Catalog{})
	scan.Add(&kube.List{Items: slices.DeleteFunc(slices.Clone(c.objects), func(o *kube.Object) bool { return c.Errors[o.Resource.Name] != nil })})
	for plural, err := range c.Errors {
		builtIn, _ := names.BuiltIn(plural)
		scan.ListErrors = append(scan.ListErrors, kube.ListError{Resource: kube.BuiltIn(plural).GroupResource(), Names: builtIn, Err: err})
	}
	return scan
}

// Resolve calls compute, and answers what it missed, until it misses nothing.
func Resolve[T any](c *Cluster, compute func(*snapshot.View) T) T {
	for s := Snapshot(); ; {
		view := s.View()
		if value := compute(view); view.Complete() {
			return value
		}
		c.Answer(s, view.Missing())
	}
}
