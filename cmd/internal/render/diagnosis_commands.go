package render

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// fixCommands turns the fixes of a root cause into delete commands.
type fixCommands struct {
	program    string
	fleetFlags []string
	// wait is how long an object has to be terminating before a command forces it.
	wait step.Duration
}

func (b fixCommands) of(c *RootCause) []string { return slices.Concat(b.forcing(c), b.deleting(c)) }

// forcing selects objects by their state and not by name, so that one command serves the whole fleet, and takes no live
// object that has the name of a stuck one.
func (b fixCommands) forcing(c *RootCause) (commands []string) {
	type scope struct{ members, resources, namespaces sets.Set[string] }
	scopes := map[string]scope{}
	for i, f := range c.findings {
		for _, fix := range f.Fixes {
			if fix.Finalizer == "" {
				continue
			}
			// -A reaches neither the objects without a namespace, nor those in Kubernetes' own namespaces.
			key := fix.Namespace
			if key != "" && !strings.HasPrefix(key, "kube-") {
				key = "*"
			}
			if _, known := scopes[key]; !known {
				scopes[key] = scope{sets.New[string](), sets.New[string](), sets.New[string]()}
			}
			scopes[key].members.Insert(c.Clusters[i])
			scopes[key].resources.Insert(fix.Resource)
			scopes[key].namespaces.Insert(fix.Namespace)
		}
	}
	held := "has(object.metadata.deletionTimestamp) && " + strconv.Quote(c.Name) + " in object.metadata.?finalizers.orValue([])"
	for _, key := range slices.Sorted(maps.Keys(scopes)) {
		s, where := scopes[key], []string{"-A"}
		if len(s.namespaces) == 1 {
			where = namespaceFlag(sets.List(s.namespaces)[0])
		}
		words := slices.Concat([]string{strings.Join(sets.List(s.resources), ",")}, where, []string{"--where", held, "--finalizer", c.Name})
		commands = append(commands, b.command(sets.List(s.members), []string{"--force", "--wait", b.wait.String()}, ShellWords(words...))...)
	}
	return commands
}

// deleting names objects. Members share a command only if they have the same ones, since a namesake elsewhere may be fine.
func (b fixCommands) deleting(c *RootCause) (commands []string) {
	var same tally[string]
	for i, f := range c.findings {
		objects := map[string][]string{}
		for _, fix := range f.Fixes {
			if fix.Name != "" {
				objects[fix.Namespace] = append(objects[fix.Namespace], fix.Resource+"/"+fix.Name)
			}
		}
		for _, namespace := range slices.Sorted(maps.Keys(objects)) {
			same.add(ShellWords(append(objects[namespace], namespaceFlag(namespace)...)...), c.Clusters[i], nil)
		}
	}
	for _, g := range same.largestFirst() {
		commands = append(commands, b.command(g.members, nil, g.key)...)
	}
	return commands
}

// command returns one command, or none if no member's name can be given.
func (b fixCommands) command(members, flags []string, objects string) []string {
	members = slices.DeleteFunc(members, func(name string) bool { return !fitsClusterFlag(name) })
	if len(members) == 0 {
		return nil
	}
	before := slices.Concat([]string{"delete"}, b.fleetFlags, []string{"--cluster", strings.Join(members, ",")}, flags)
	return []string{join(" ", cmp.Or(b.program, "fleetsweep"), ShellWords(before...), "--", objects)}
}

func namespaceFlag(namespace string) []string {
	if namespace == "" {
		return nil
	}
	return []string{"-n", namespace}
}
