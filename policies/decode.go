package policies

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// MaxExpandedSize bounds the values of a policy, in bytes, once aliases and parameters are filled in.
// Each value counts valueOverhead more than its text.
const (
	MaxExpandedSize = 4 << 20
	valueOverhead   = 8
)

const emptyValue = "is empty; an empty value never means everything, so fill it in or take the key out"

// decoder fills Go values from YAML. Unlike a library's, it refuses empty values, and puts parameters into
// values that are already parsed. It follows types that are not recursive, which bounds the nesting.
type decoder struct {
	*parsed
	scope *scope
	// spent counts towards MaxExpandedSize.
	spent *int
	// nodes has the node at each path that was decoded.
	nodes map[string]*yaml.Node
}

// place is where a value stands.
type place struct {
	path *field.Path
	// key is the nearest key of a struct.
	key key
	// inMap says that the value belongs to a key that the user chose.
	inMap bool
}

func (d *decoder) decode(n *yaml.Node, at place, into reflect.Value) error {
	if at.path != nil && d.nodes[at.path.String()] == nil {
		d.nodes[at.path.String()] = n
	}
	n = follow(n)
	switch {
	case d.tagged(n):
		return d.errorf(n, at.path, "YAML reads a leading ! as a tag: put the value in quotes")
	case isNull(n), n.Kind != yaml.ScalarNode && len(n.Content) == 0 && !at.key.mayBeEmpty:
		return d.errorf(n, at.path, emptyValue)
	}
	if err := d.spend(n, at, len(n.Value)+valueOverhead); err != nil {
		return err
	}

	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	_, isText := reflect.TypeAssert[json.Unmarshaler](into.Addr())
	switch kind := into.Kind(); {
	case isText || kind == reflect.String || kind == reflect.Bool:
		return d.scalar(n, at, into)
	case kind == reflect.Slice:
		return d.list(n, at, into)
	case kind == reflect.Map:
		return d.mapping(n, at, into)
	default:
		return d.fields(n, at, into)
	}
}

func (d *decoder) spend(n *yaml.Node, at place, size int) error {
	if *d.spent += size; *d.spent > MaxExpandedSize {
		return d.errorf(n, at.path, "aliases and parameters make the policy larger than %d MiB", MaxExpandedSize>>20)
	}
	return nil
}

func (d *decoder) scalar(n *yaml.Node, at place, into reflect.Value) error {
	if n.Kind != yaml.ScalarNode {
		return d.errorf(n, at.path, "takes one value, not a list or keys")
	}
	if into.Kind() == reflect.Bool {
		if n.ShortTag() != "!!bool" {
			return d.errorf(n, at.path, "takes true or false, without quotes")
		}
		into.SetBool(strings.EqualFold(n.Value, "true"))
		return nil
	}
	if strings.TrimSpace(n.Value) == "" && !at.inMap {
		return d.errorf(n, at.path, emptyValue)
	}
	if d.scope == nil && into.Kind() != reflect.String {
		return nil // it may hold a parameter, so it is parsed once their values are known
	}
	text, err := d.scope.substitute(n.Value, at.key.name)
	if err == nil && d.scope != nil && slices.Contains(nameKeys, at.key.name) {
		err = checkPattern(text)
	}
	if err == nil {
		err = setText(into, text)
	}
	if err != nil {
		return d.errorf(n, at.path, "%w", err)
	}
	return d.spend(n, at, max(len(text)-len(n.Value), 0))
}

func setText(into reflect.Value, text string) error {
	if into.Kind() == reflect.String {
		into.SetString(text)
		return nil
	}
	quoted, _ := json.Marshal(text)
	return json.Unmarshal(quoted, into.Addr().Interface())
}

func (d *decoder) list(n *yaml.Node, at place, into reflect.Value) error {
	if n.Kind != yaml.SequenceNode {
		return d.errorf(n, at.path, `takes a list: write [a, b], or start each item with "- "`)
	}
	into.Set(reflect.MakeSlice(into.Type(), 0, len(n.Content)))
	for i, item := range n.Content {
		at := place{path: at.path.Index(i), key: key{name: at.key.name}}
		if items := d.scope.spread(follow(item).Value); items != nil && into.Type() == reflect.TypeFor[[]string]() {
			for _, text := range items {
				if err := checkName(text); err != nil {
					return d.errorf(item, at.path, "%s: %w", follow(item).Value, err)
				}
				if err := d.spend(item, at, len(text)+valueOverhead); err != nil {
					return err
				}
			}
			into.Set(reflect.AppendSlice(into, reflect.ValueOf(items)))
			continue
		}
		value := reflect.New(into.Type().Elem()).Elem()
		if err := d.decode(item, at, value); err != nil {
			return err
		}
		into.Set(reflect.Append(into, value))
	}
	return nil
}

func (d *decoder) mapping(n *yaml.Node, at place, into reflect.Value) error {
	into.Set(reflect.MakeMap(into.Type()))
	return d.pairs(n, at, func(name, value *yaml.Node) error {
		item := reflect.New(into.Type().Elem()).Elem()
		err := d.decode(value, place{at.path.Child(name.Value), at.key, true}, item)
		into.SetMapIndex(reflect.ValueOf(name.Value), item)
		return err
	})
}

func (d *decoder) fields(n *yaml.Node, at place, into reflect.Value) error {
	keys := keysOf(into.Type())
	err := d.pairs(n, at, func(name, value *yaml.Node) error {
		i := slices.IndexFunc(keys, func(k key) bool { return k.name == name.Value })
		if i < 0 {
			return d.errorf(name, at.path, "unknown key %.64q: %s", name.Value, adviseOnKey(name.Value, keys))
		}
		return d.decode(value, place{path: at.path.Child(name.Value), key: keys[i]}, into.FieldByIndex(keys[i].index))
	})
	if err != nil || into.Type() == reflect.TypeFor[Entry]() { // an include needs no name
		return err
	}
	for _, k := range keys {
		if k.required && d.nodes[at.path.Child(k.name).String()] == nil {
			return d.errorf(n, at.path, "the key %s is missing", k.name)
		}
	}
	return nil
}

func (d *decoder) pairs(n *yaml.Node, at place, visit func(name, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode {
		return d.errorf(n, at.path, `takes keys, each written as "key: value"`)
	}
	for pair := range slices.Chunk(n.Content, 2) {
		name := pair[0]
		if name.Kind != yaml.ScalarNode || name.ShortTag() == "!!merge" || d.tagged(name) {
			return d.errorf(name, at.path, "a key must be plain text; merge keys (<<) are not supported")
		}
		path := at.path.Child(name.Value).String()
		if first := d.nodes[path]; first != nil {
			return d.errorf(name, at.path, "the key %.64q is repeated from line %d", name.Value, first.Line)
		}
		d.nodes[path] = name
		if err := d.spend(name, at, len(name.Value)); err != nil {
			return err
		}
		if err := visit(name, pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// locate gives each error the line of its field, or else of the nearest one above it.
func (d *decoder) locate(list field.ErrorList) error {
	const shown = 10
	var errs []error
	for _, err := range list[:min(len(list), shown)] {
		path := err.Field
		for d.nodes[path] == nil && strings.ContainsAny(path, ".[") {
			path = path[:strings.LastIndexAny(path, ".[")]
		}
		line := d.root.Line
		if n := d.nodes[path]; n != nil {
			line = n.Line
		}
		errs = append(errs, &FileError{d.name, line, err})
	}
	return errors.Join(errs...)
}
