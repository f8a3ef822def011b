// Package names reads resource names as people type them for kubectl: the plural, the singular, the kind or a short
// name, in any letter case, with or without a version and a group.
package names

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Resource has every name that a resource goes by.
type Resource struct {
	Group, Version         string
	Plural, Singular, Kind string
	Short                  []string
}

// String returns the one name that is the same on every cluster.
func (r Resource) String() string { return Name{Word: r.Plural, Group: r.Group}.String() }

// Name is a resource name, split and in lower case.
type Name struct {
	// Word is the plural, the singular, the kind or a short name.
	Word string
	// Group is empty if the name has none. It may be the first label of a group, as in sc.storage.
	Group string
	// core says that the name has a version and no group, as in pods.v1.
	core bool
}

// version matches the version before a group. A group has a dot or is one of Kubernetes' own, so v1.example is a
// version and a group too.
var version = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?(\.|$)`)

// Parse splits a name. It drops the version, since all versions of a resource hold the same objects.
func Parse(name string) Name {
	word, rest, _ := strings.Cut(strings.ToLower(name), ".")
	group := version.ReplaceAllString(rest, "")
	return Name{Word: word, Group: group, core: rest != "" && group == ""}
}

// Check returns an error if no cluster could have a resource of this name.
func Check(name string) error {
	if len(validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSuffix(name, ".")))) > 0 {
		return errors.New("name one resource as for kubectl, such as configmaps, pvc or widgets.example.com")
	}
	return nil
}

func (n Name) String() string { return strings.TrimSuffix(n.Word+"."+n.Group, ".") }

// Means reports whether the name can stand for the resource.
func (n Name) Means(r Resource) bool { return n.HasWordOf(r) && n.HasGroup(r.Group) }

// HasWordOf reports whether the resource goes by the name's first word, in whatever group.
func (n Name) HasWordOf(r Resource) bool {
	return n.Word == r.Plural || n.Word == r.Singular || strings.EqualFold(n.Word, r.Kind) || slices.Contains(r.Short, n.Word)
}

// HasGroup reports whether the name allows the group.
func (n Name) HasGroup(group string) bool {
	firstLabel, _, _ := strings.Cut(group, ".")
	return n.Group == group || !n.core && (n.Group == "" || n.Group == firstLabel)
}
