package policies

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// key is a field of a struct, as a policy file spells it.
type key struct {
	name  string
	index []int
	// required keys must be there, and mayBeEmpty ones tell an empty list from none.
	required, mayBeEmpty bool
}

// keysOf reads the JSON tags of a struct, so that a file and a saved step have one syntax.
func keysOf(t reflect.Type) []key {
	var keys []key
	for _, f := range reflect.VisibleFields(t) {
		name, option, _ := strings.Cut(f.Tag.Get("json"), ",")
		builtInOnly := t == reflect.TypeFor[Entry]() && slices.Contains(step.BuiltInOnly, name)
		// A step's params come from the policy's parameters, and its now from the run.
		if name != "" && name != "-" && !builtInOnly && name != "params" && name != "now" {
			keys = append(keys, key{name: name, index: f.Index, required: option == "", mayBeEmpty: option == "omitzero"})
		}
	}
	return keys
}

// everyKey lists the keys that a file can have at any level.
var everyKey = sync.OnceValue(func() []string { return keysBelow(reflect.TypeFor[Document]()) })

func keysBelow(t reflect.Type) []string {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return keysBelow(t.Elem())
	case reflect.Struct:
		var names []string
		for _, k := range keysOf(t) {
			names = append(append(names, k.name), keysBelow(t.FieldByIndex(k.index).Type)...)
		}
		return names
	default:
		return nil
	}
}

// adviseOnKey words the way out of a key that is not one of those allowed.
func adviseOnKey(unknown string, allowed []key) string {
	names := make([]string, len(allowed))
	for i := range allowed {
		names[i] = allowed[i].name
	}
	// Another level has "namespace" and "name", but here they are far more often a slip for the plural.
	if slices.Contains(everyKey(), unknown) && !slices.Contains(names, unknown+"s") {
		return "it belongs at another level, so check its indentation; the keys here are " + strings.Join(names, ", ")
	}
	return choices(unknown, names)
}
