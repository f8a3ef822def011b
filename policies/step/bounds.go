package step

import "slices"

// MaxNamespacedLists is how many namespaces are listed one by one, which needs no cluster-wide permission. For more,
// one list of all namespaces is cheaper.
const MaxNamespacedLists = 8

// Bounds returns the only namespaces and the only names that the target can select, sorted. Each is nil if the target
// does not name them all.
func (t *Target) Bounds() (namespaces, names []string) {
	namespaces, names = t.Namespaces, t.Names
	if len(t.Objects) > 0 {
		namespaces, names = nil, nil
		for _, ref := range t.Objects {
			namespaces, names = append(namespaces, ref.Namespace), append(names, ref.Name)
		}
	}
	return exactly(namespaces), exactly(names)
}

func exactly(names []string) []string {
	if slices.Contains(names, "") || slices.ContainsFunc(names, IsPattern) {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
