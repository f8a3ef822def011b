package snapshot

import "github.com/fleetsweep/fleetsweep/inventory/kube"

// maxNamespaceGets is how many namespaces are read one by one, which needs no cluster-wide permission, before one list
// of them all is cheaper.
const maxNamespaceGets = 8

func allNamespaces(source Source) Read {
	return Read{Verb: ListIfAllowed, Source: source, Query: kube.Query{Resource: kube.Namespaces}}
}

// isSuperseded reports whether a missing read is of one namespace, and the list of them all is missing too.
func (v *View) isSuperseded(read Read) bool {
	return read.Verb == Get && read.Query.Resource.Is(kube.Namespaces) && v.noted[allNamespaces(read.Source)]
}

// Namespace returns a namespace, and whether it exists.
func (v *View) Namespace(source Source, name string) (_ Object, exists bool, _ error) {
	all := allNamespaces(source)
	one := Read{Verb: Get, Source: source, Query: kube.Query{Resource: kube.Namespaces, Name: name}}
	listed, hasAll := v.snapshot.answers[all]
	_, hasOne := v.snapshot.answers[one]
	if hasOne || listed.Err != nil || !hasAll && (v.noted[one] || v.namespaceGets < maxNamespaceGets) {
		if !hasOne && !v.noted[one] {
			v.namespaceGets++
		}
		return v.Get(source, kube.Namespaces, "", name)
	}

	type key Source
	o, exists := Derive(v, key(source), func() map[string]Object {
		byName := map[string]Object{}
		for _, o := range v.list(all).Items {
			byName[o.Name] = o
		}
		return byName
	})[name]
	return o, exists, nil
}
