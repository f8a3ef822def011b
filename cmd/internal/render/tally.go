package render

import (
	"maps"
	"slices"
)

const maxExamples = 4

// tally counts things by a key. They are added member by member.
type tally[K comparable] struct {
	index  map[K]*group[K]
	groups []*group[K]
}

type group[K comparable] struct {
	key      K
	count    int
	members  []string
	examples []string
	kinds    map[string]int
}

// add calls example, if there is one, only for the first few of each key.
func (t *tally[K]) add(key K, member string, example func() string) *group[K] {
	g := t.index[key]
	if g == nil {
		if t.index == nil {
			t.index = map[K]*group[K]{}
		}
		g = &group[K]{key: key}
		t.index[key], t.groups = g, append(t.groups, g)
	}
	g.count++
	if len(g.members) == 0 || g.members[len(g.members)-1] != member {
		g.members = append(g.members, member)
	}
	if example != nil && len(g.examples) < maxExamples {
		g.examples = append(g.examples, example())
	}
	return g
}

func (t *tally[K]) largestFirst() []*group[K] {
	return slices.SortedStableFunc(slices.Values(t.groups), func(a, b *group[K]) int { return b.count - a.count })
}

// where names the only member, or counts them.
func (g *group[K]) where() string {
	if len(g.members) == 1 {
		return g.members[0]
	}
	return plural(len(g.members), "member")
}

func (g *group[K]) addKind(kind string) {
	if g.kinds == nil {
		g.kinds = map[string]int{}
	}
	g.kinds[kind]++
}

// what counts the group's objects: by kind, if there are few kinds.
func (g *group[K]) what() string {
	if len(g.kinds) > 2 {
		return plural(g.count, "object")
	}
	var what string
	for _, kind := range slices.Sorted(maps.Keys(g.kinds)) {
		what = join(" and ", what, number(g.kinds[kind])+" "+kind)
	}
	return what
}

// first returns the first example, and says that there are others.
func (g *group[K]) first() string {
	if g.count > 1 {
		return between("", g.examples[0], " (the first of "+number(g.count)+")")
	}
	return g.examples[0]
}
