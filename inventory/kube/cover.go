package kube

// maxNamespaceLists is how many namespaces are listed one by one, before one list of all of them is cheaper.
const maxNamespaceLists = 20

// Place is where an object is. Its namespace is empty if its resource has none.
type Place struct{ Namespace, Name string }

// Cover returns a few queries that together reach the objects of one resource, each with those that it is for.
func Cover(resource Resource, objects []Place) map[Query][]Place {
	byNamespace := map[string][]Place{}
	for _, place := range objects {
		byNamespace[place.Namespace] = append(byNamespace[place.Namespace], place)
	}
	if len(byNamespace) > maxNamespaceLists {
		return map[Query][]Place{{Resource: resource}: objects}
	}
	queries := map[Query][]Place{}
	for namespace, places := range byNamespace {
		q := Query{Resource: resource, Namespace: namespace}
		if len(places) == 1 {
			q.Name = places[0].Name
		}
		queries[q] = places
	}
	return queries
}
